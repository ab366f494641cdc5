"""Puts new content for strategies into an agent file, and changes nothing else."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from msgspec import structs

from trimtab.agentfile.loader import DefinitionError, load, reading
from trimtab.agentfile.validation import validate
from trimtab.agentfile.yaml_edits import Edit, edits
from trimtab.agentfile.yaml_emitter import Emitter
from trimtab.content.problems import Problem
from trimtab.files import yaml_nodes
from trimtab.files.atomic import ReadBackError, write_verified
from trimtab.files.text import encoding_of
from trimtab.schemas.definition import Definition
from trimtab.schemas.hashing import digest

_LINE_END = re.compile(r"\r\r\n|\r\n|\r|\n")


def rewrite(path: Path, contents: Mapping[str, Any]) -> None:
    """Writes each strategy's new content. Atomic, and only if the new text reads back right."""
    filed = load(path)
    wanted = _with_contents(filed, contents)
    if problems := validate(wanted):
        raise _refusal(path, f"it would not be valid: {' '.join(p.message for p in problems)}")

    def reads_back(written: Path) -> bool:
        with suppress(DefinitionError):
            return digest(load(written)) == digest(wanted)
        return False

    saved = path.read_bytes()
    encoding = encoding_of(saved)
    if encoding in ("UTF-16", "UTF-32"):  # These would write this machine's byte order.
        encoding += "LE" if saved.startswith(b"\xff") else "BE"
    with reading(path) as text:
        document = yaml_nodes.plain(yaml_nodes.compose(text))
        old, new = _document_with(document, filed), _document_with(document, wanted)
        # A block of text can take in a comment below it, which text in quotes cannot.
        for quoted in (text.lstrip().startswith("{"), True):
            found = edits(text, old, new, Emitter(encoding, quoted))
            data = _edited(saved.decode(encoding), text, found).encode(encoding)
            with suppress(ReadBackError):
                return write_verified(path, data, reads_back)
    raise _refusal(
        path,
        "it would not read back as it should. If the content is shared through an anchor (&name), "
        "write it out in each place first.",
    )


def _with_contents(definition: Definition, contents: Mapping[str, Any]) -> Definition:
    strategies = {
        name: structs.replace(strategy, content=contents.get(name, strategy.content))
        for name, strategy in definition.strategies.items()
    }
    return structs.replace(definition, strategies=strategies)


def _document_with(document: dict[str, Any], definition: Definition) -> dict[str, Any]:
    """The document with the definition's contents, whose types say where `1.10` is text."""
    strategies = {
        name: document["strategies"][name] | {"content": strategy.content}
        for name, strategy in definition.strategies.items()
    }
    return document | {"strategies": strategies}


def _edited(saved: str, text: str, found: Sequence[Edit]) -> str:
    """Applies to `saved` the edits made for `text`, its copy with no BOM and plain line ends."""
    ends = _LINE_END.findall(saved) or ["\n"]
    mark = len(saved) - len(saved.lstrip("\ufeff"))
    shifts = list(accumulate((len(end) - 1 for end in ends), initial=mark))
    usual = max(dict.fromkeys(ends), key=ends.count)

    def place(position: int) -> int:
        return position + shifts[text.count("\n", 0, position)]

    pieces: list[str] = []
    done = 0
    for edit in found:
        pieces += saved[done : place(edit.start)], edit.text.replace("\n", usual)
        done = place(edit.end)
    return "".join(pieces) + saved[done:]


def _refusal(path: Path, cause: str) -> DefinitionError:
    return DefinitionError([Problem("unwritable", f"{path} is unchanged, because {cause}")])
