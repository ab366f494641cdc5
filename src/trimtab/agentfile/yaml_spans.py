"""Where each value of a YAML document stands in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import yaml

from trimtab.files.yaml_nodes import events

_TO_THE_MARK = re.compile(r"(?:\s|#.*\n|[&!]\S*\s)*[-:]")


@dataclass(frozen=True)
class Span:
    """A value's place. `style` is a scalar's quote or block mark, or a collection's bracket."""

    kind: Literal["scalar", "alias", "mapping", "sequence"]
    start: int
    end: int
    style: str = ""
    text: str = ""
    entries: tuple["Entry", ...] = ()

    @property
    def is_flow(self) -> bool:
        return self.style in ("[", "{")

    def scalars(self) -> Iterator["Span"]:
        """Keys and values, in the order of the text."""
        if self.kind in ("scalar", "alias"):
            yield self
        for entry in self.entries:
            if entry.key:
                yield entry.key
            yield from entry.value.scalars()


@dataclass(frozen=True)
class Entry:
    """One entry of a collection. In a block, `after` is just past its colon or dash."""

    key: Span | None
    value: Span
    start: int
    after: int


def locate(text: str) -> Span:
    """The root of a valid document."""
    stream = events(text)
    return _span(text, next(e for e in stream if isinstance(e, yaml.NodeEvent)), stream)


def _span(text: str, event: yaml.Event, rest: Iterator[yaml.Event]) -> Span:
    start, end = _place(event)
    if isinstance(event, yaml.ScalarEvent):
        if event.style in ("|", ">"):  # The parser counts the blank lines that follow.
            end = start + len(text[start:end].rstrip(" \n"))
        return Span("scalar", start, end, event.style or "", event.value)
    if not isinstance(event, yaml.CollectionStartEvent):
        return Span("alias", start, end)

    is_mapping = isinstance(event, yaml.MappingStartEvent)
    entries: list[Entry] = []
    end = start
    while not isinstance(inner := next(rest), yaml.CollectionEndEvent):
        key = _span(text, inner, rest) if is_mapping else None
        value = _span(text, next(rest) if key else inner, rest)
        mark = None if event.flow_style else _TO_THE_MARK.match(text, key.end if key else end)
        after = mark.end() if mark else value.start
        entries.append(Entry(key, value, key.start if key else after - 1, after))
        end = value.end
    style = ""
    if event.flow_style:
        style, end = "{" if is_mapping else "[", _place(inner)[1]
    return Span("mapping" if is_mapping else "sequence", start, end, style, "", tuple(entries))


def _place(event: yaml.Event) -> tuple[int, int]:
    assert event.start_mark
    assert event.end_mark
    return event.start_mark.index, event.end_mark.index
