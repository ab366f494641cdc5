"""A diff as a person reads it: text word by word, and settings by their path."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from trimtab.content.alignment import matches
from trimtab.kinds.diff import Line

_TOKEN = re.compile(r"\{\{\w+\}\}|\w+|\s+|.")
_CONTEXT_LINES = 3


class Passage(NamedTuple):
    """A stretch of a text diff. `folded` is unchanged text that is far from any change."""

    change: Literal["same", "added", "removed", "folded"]
    text: str


class Setting(NamedTuple):
    path: str
    removed: list[str]
    added: list[str]


def passages(lines: Sequence[Line]) -> list[Passage]:
    """A word diff. Without `added` it spells the parent; without `removed`, the candidate."""
    found: list[Passage] = []
    for same, group in groupby(lines, key=lambda line: line.change == "same"):
        block = list(group)
        if same:
            found += _context([f"{line.text}\n" for line in block])
        else:
            found += _words(_text(block, "removed"), _text(block, "added"))
    return [passage for passage in found if passage.text]


def settings(lines: Sequence[Line]) -> list[Setting]:
    by_path: dict[str, Setting] = {}
    for line in lines:
        setting = by_path.setdefault(line.path, Setting(line.path, [], []))
        (setting.added if line.change == "added" else setting.removed).append(line.text)
    return list(by_path.values())


def _text(block: list[Line], change: str) -> str:
    return "".join(f"{line.text}\n" for line in block if line.change == change)


def _context(lines: list[str]) -> Iterator[Passage]:
    if len(lines) <= 4 * _CONTEXT_LINES:
        yield Passage("same", "".join(lines))
        return
    yield Passage("same", "".join(lines[:_CONTEXT_LINES]))
    yield Passage("folded", "".join(lines[_CONTEXT_LINES:-_CONTEXT_LINES]))
    yield Passage("same", "".join(lines[-_CONTEXT_LINES:]))


def _words(before: str, after: str) -> Iterator[Passage]:
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    # A lone space between two changes would cut one rewritten phrase into confetti.
    kept = [(i, j, size) for i, j, size in matches(old, new) if old[i : i + size] != [" "]]
    at_old = at_new = 0
    for i, j, size in kept:
        yield Passage("removed", "".join(old[at_old:i]))
        yield Passage("added", "".join(new[at_new:j]))
        yield Passage("same", "".join(old[i : i + size]))
        at_old, at_new = i + size, j + size
