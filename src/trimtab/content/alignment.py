"""Finds what two sequences share, in time that grows in proportion to them.

difflib takes cubic time at worst, so it is given only short stretches. Longer ones are cut at the
items that occur once on each side, as in Bram Cohen's patience diff.
"""

import difflib
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence

Match = tuple[int, int, int]
"""Where a shared stretch starts in the old sequence and in the new one, and its length."""

_SHORT = 100


def matches(old: Sequence[str], new: Sequence[str]) -> list[Match]:
    """The shared stretches, in order. The last is empty, and marks the end of both."""
    found: list[Match] = []
    for i, j, size in _pieces(old, new):
        if found and (i - found[-1][2], j - found[-1][2]) == found[-1][:2]:
            i, j, earlier = found.pop()
            size += earlier
        if size:
            found.append((i, j, size))
    return [*found, (len(old), len(new), 0)]


def _pieces(old: Sequence[str], new: Sequence[str]) -> Iterator[Match]:
    anchors = _anchors(old, new) if len(old) + len(new) > _SHORT else []
    at_old = at_new = 0
    for i, j in [*anchors, (len(old), len(new))]:
        for k, m, size in _between_anchors(old[at_old:i], new[at_new:j]):
            yield at_old + k, at_new + m, size
        if i < len(old):
            yield i, j, 1
        at_old, at_new = i + 1, j + 1


def _between_anchors(old: Sequence[str], new: Sequence[str]) -> Iterator[Match]:
    """Matches the shared start and end. What lies between counts as replaced if it is long."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old_rest, new_rest = old[head : len(old) - tail], new[head : len(new) - tail]
    yield 0, 0, head
    if old_rest and new_rest and len(old_rest) + len(new_rest) <= _SHORT:
        for i, j, size in difflib.SequenceMatcher(None, old_rest, new_rest).get_matching_blocks():
            yield head + i, head + j, size
    yield len(old) - tail, len(new) - tail, tail


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    shorter = min(len(old), len(new))
    return next((n for n in range(shorter) if old[n] != new[n]), shorter)


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The places of the most items that occur once on each side, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: i for i, item in enumerate(old) if in_old[item] == in_new[item] == 1}
    ends: list[tuple[int, int]] = []  # For each length, the lowest end of a rising chain.
    previous: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in ((places[item], j) for j, item in enumerate(new) if item in places):
        length = bisect(ends, pair)
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain, last = [], ends[-1] if ends else None
    while last:
        chain.append(last)
        last = previous[last]
    return chain[::-1]
