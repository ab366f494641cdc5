"""What `make freeze` has recorded: one folder for each release."""

import json
from pathlib import Path

FOLDER = Path(__file__).with_name("releases")
RELEASES = sorted(FOLDER.glob("[0-9]*"))
SUPPLEMENTS = FOLDER.with_name("supplements")
"""What was recorded of a release later, from its own code. Its folder is never changed."""


def find(release, name):
    path = release / name
    return path if path.exists() else SUPPLEMENTS / release.name / name


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def write(path, entries):
    """JSON with one entry a line: compact, and a change shows in a diff by its entry."""
    lines = (f"{_compact(name)}:{_compact(value)}" for name, value in entries.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def lost(old, new, where="$"):
    """The places where `new` does not hold what `old` did. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{where}.{key} is gone" for key in old if key not in new]
        pairs = [(old[key], new[key], f"{where}.{key}") for key in old if key in new]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        gone, pairs = [], [(item, new[n], f"{where}[{n}]") for n, item in enumerate(old)]
    else:
        return [] if old == new else [f"{where} was {old!r:.200}, and is {new!r:.200}"]
    return gone + [place for pair in pairs for place in lost(*pair)]
