"""Finds personal data and secrets by regular expressions. It cannot find names.

`own` is always the agent's `privacy.patterns`: the user's patterns, by the kind that each finds.
"""

from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType
from typing import Any

from trimtab.content import patterns
from trimtab.privacy.shapes import SHAPES

Find = tuple[str, str]
"""A kind, such as `email`, and the text that was found."""

_NONE: Mapping[str, str] = MappingProxyType({})
_FINDS_PER_PATTERN = 1000


def personal_data(text: str, own: Mapping[str, str] = _NONE) -> Iterator[Find]:
    """Each piece of personal data and each secret in the text, in order."""
    for start, end, kind in _places(text, own):
        yield kind, text[start:end]


def redact(text: str, own: Mapping[str, str] = _NONE, *, keep: Collection[Find] = ()) -> str:
    """The text with each find, but those to `keep`, replaced by its kind, such as `[email]`."""
    pieces, position = [], 0
    for start, end, kind in _places(text, own):
        if (kind, text[start:end]) not in keep:
            pieces += [text[position:start], f"[{kind}]"]
            position = end
    return "".join([*pieces, text[position:]])


def redact_value(value: Any, own: Mapping[str, str] = _NONE, *, keep: Collection[Find] = ()) -> Any:
    """A JSON value with all its text redacted, keys too."""
    if isinstance(value, dict):
        return {
            redact_value(key, own, keep=keep): (
                item if _cites_a_run(value, key) else redact_value(item, own, keep=keep)
            )
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_value(item, own, keep=keep) for item in value]
    return redact(value, own, keep=keep) if isinstance(value, str) else value


def finds(value: Any, own: Mapping[str, str] = _NONE) -> set[Find]:
    """All that `redact_value` would take out."""
    if isinstance(value, dict):
        value = [*value, *(item for key, item in value.items() if not _cites_a_run(value, key))]
    if isinstance(value, list | tuple):
        return {find for item in value for find in finds(item, own)}
    return set(personal_data(value, own)) if isinstance(value, str) else set()


def _cites_a_run(mapping: dict[str, Any], key: str) -> bool:
    """An example names its run so that it can be erased, and an id can look like a number."""
    return key == "run" and mapping.keys() == {"text", "run"} and isinstance(mapping[key], str)


def _places(text: str, own: Mapping[str, str]) -> list[tuple[int, int, str]]:
    """The start, end and kind of each find. Those that overlap are merged."""
    found = [(*match.span(), str(match.lastgroup)) for match in SHAPES.finditer(text)]
    for kind, pattern in own.items():
        found += ((start, end, kind) for start, end in _own_spans(pattern, text) if start < end)
    merged: list[tuple[int, int, str]] = []
    for start, end, kind in sorted(found):
        if merged and start < merged[-1][1]:
            start, earlier_end, kind = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end, kind))
    return merged


def _own_spans(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """Matches of a user's pattern. Past a limit the rest is one match, to bound the time."""
    for count, (start, end) in enumerate(patterns.spans(pattern, text), 1):
        if count == _FINDS_PER_PATTERN:
            yield start, len(text)
            return
        yield start, end
