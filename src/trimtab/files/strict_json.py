"""JSON that can be stored: no repeated key, NUL or lone surrogate, and bounded nesting."""

import json
import re
from collections import Counter
from typing import Any

from trimtab.files.text import quoted
from trimtab.schemas.limits import NESTING

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TOO_DEEP = f"the JSON is nested more than {NESTING} levels deep"


class RepeatedKeyError(ValueError):
    """A JSON object has one key twice."""


def parse_json(text: str) -> object:
    """The one value in a text. Raises ValueError."""
    value, end = decode_at(text, len(text) - len(text.lstrip()))
    if text[end:].strip():
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that refuses a repeated key, where a parser would keep the last."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise RepeatedKeyError(f"the key {quoted(name)} is repeated")
    return members


# Python writes NaN and Infinity where JSON has no number. They mean a missing value.
_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats, parse_constant=lambda _name: None)


def decode_at(text: str, start: int) -> tuple[object, int]:
    """The value that begins at `start`, and where it ends. Raises ValueError."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    source = text[start:end]
    # Most rows are too plain to break a rule, and are spared the walk.
    if "\\u" in source or source.count("[") + source.count("{") > NESTING:
        _check(value, depth=1)
    return value, end


def _check(value: object, depth: int) -> None:
    if isinstance(value, str):
        if found := _UNSTORABLE.search(value):
            raise ValueError(f"a string contains \\u{ord(found[0]):04x}, which cannot be stored")
    elif isinstance(value, dict | list):
        if depth > NESTING:
            raise ValueError(_TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth + 1)
