"""The smallest edits that make a YAML document hold another value. The rest of its text stays.

A round trip through ruamel.yaml cannot promise that: it indents and spells untouched lines anew,
and with a removed key it drops the comment above the next one.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from trimtab.agentfile.yaml_emitter import WIDTH, Emitted, Emitter
from trimtab.agentfile.yaml_spans import Entry, Span, locate
from trimtab.files.yaml_nodes import NodeError
from trimtab.schemas.hashing import digest

_BLOCK_HEADER = re.compile(r"(?:[&!]\S*\s+)*[|>][-+\d]*")


class Edit(NamedTuple):
    """Replaces the characters from `start` up to `end` with `text`."""

    start: int
    end: int
    text: str


def edits(text: str, old: Any, new: Any, emitter: Emitter) -> list[Edit]:
    """The edits, in order, that turn a text holding `old` into one holding `new`. Not verified."""
    editor, root = _Editor(text, emitter), locate(text)
    found = editor.in_flow(root, old, new) if root.is_flow else editor.mapping(root, old, new)
    return sorted(found, key=lambda edit: (edit.start, edit.end))


@dataclass(frozen=True)
class _Editor:
    text: str
    emitter: Emitter

    def mapping(self, span: Span, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Edit]:
        own = {entry.key.text: entry for entry in span.entries if entry.key}
        for key, entry in own.items():
            if key in new:
                yield from self._value(entry, old.get(key), new[key])
            elif key in old:
                yield self._remove(entry)
        for key, value in new.items():
            # A key that came through `<<` is overridden.
            if key not in own and (key not in old or digest(old[key]) != digest(value)):
                yield self._add_after(span.entries[-1], key, value)

    def in_flow(self, span: Span, old: Any, new: Any) -> Iterator[Edit]:
        if digest(old) == digest(new):
            return
        if (pairs := _counterparts(span, old, new)) is None:
            spelled = self._emitter_for(span).flow(_in_order(new, old), span.style)
            yield Edit(span.start, span.end, spelled if span.end > span.start else f" {spelled}")
        for inner in pairs or ():
            yield from self.in_flow(*inner)

    def _value(self, entry: Entry, old: Any, new: Any) -> Iterator[Edit]:
        span = entry.value
        if digest(old) == digest(new):
            return
        if span.is_flow and _same_shape(span, old, new):
            yield from self.in_flow(span, old, new)
        elif span.is_flow or not span.entries or type(old) is not type(new) or not new:
            yield from self._replace(entry, _in_order(new, old))
        else:
            changes = list((self.mapping if isinstance(new, dict) else self._items)(span, old, new))
            # The entry that shares its line with a dash cannot be removed alone.
            tangled = any(edit.start < entry.after for edit in changes)
            yield from self._replace(entry, _in_order(new, old)) if tangled else changes

    def _items(self, span: Span, old: Sequence[Any], new: Sequence[Any]) -> Iterator[Edit]:
        matcher = SequenceMatcher(None, [*map(digest, old)], [*map(digest, new)], autojunk=False)
        for _, start, end, new_start, new_end in matcher.get_opcodes():
            entries, values = span.entries[start:end], new[new_start:new_end]
            for entry, before, after in zip(entries, old[start:end], values, strict=False):
                yield from self._value(entry, before, after)
            yield from map(self._remove, entries[len(values) :])
            for value in values[len(entries) :]:
                if end:
                    yield self._add_after(span.entries[end - 1], None, value)
                else:
                    yield self._add_before(span.entries[0], value)

    def _replace(self, entry: Entry, value: Any) -> Iterator[Edit]:
        """Writes a value anew. Its first line is replaced apart, so that a comment on it stays."""
        span, column, emitter = (
            entry.value,
            self._column(entry.start),
            self._emitter_for(entry.value),
        )
        head, body = emitter.block(value, column + 2, "" if span.is_flow else span.style)
        if span.is_flow and self._column(span.start) + len(line := emitter.flow(value)) <= WIDTH:
            head, body = Emitted(line)
        start, end, last = span.start, span.end, self._line_end(span.end)
        below = last
        if span.style in ("|", ">") and (header := _BLOCK_HEADER.match(self.text, start)):
            end = header.end()
            below = self._line_end(end)
            if head.startswith(("|", ">")) and "2" not in head:
                head, body = emitter.block(value, self._margin(below, last, column), span.style)
        elif not span.is_flow and span.entries and "\n" in self.text[entry.after : start]:
            start = end = entry.after
            below = self.text.rfind("\n", 0, span.entries[0].start)
        if not head:
            start = len(self.text[:start].rstrip(" "))
        yield Edit(start, end, f" {head}" if head and start == entry.after else head)
        yield Edit(below, last, body)

    def _add_after(self, entry: Entry, key: str | None, value: Any) -> Edit:
        end = self._line_end(entry.value.end)
        return Edit(end, end, self.emitter.entry(key, value, self._column(entry.start)))

    def _add_before(self, entry: Entry, value: Any) -> Edit:
        column = self._column(entry.start)
        spelled = self.emitter.entry(None, value, column).lstrip("\n ")
        return Edit(entry.start, entry.start, f"{spelled}\n{' ' * column}")

    def _remove(self, entry: Entry) -> Edit:
        return Edit(self.text.rfind("\n", 0, entry.start), self._line_end(entry.value.end), "")

    def _emitter_for(self, span: Span) -> Emitter:
        """An emitter that keeps the quoting within a collection that is written anew."""
        if not span.is_flow:
            return self.emitter
        known, position = {}, span.start
        for scalar in (*span.scalars(), Span("alias", span.end, span.end)):
            if "#" in self.text[position : scalar.start]:
                line = self.text.count("\n", 0, position) + 1
                advice = "Move it out, or write the entries one a line, with no brackets."
                raise NodeError(
                    "comment", line, f"a comment between brackets would be lost. {advice}"
                )
            source, position = self.text[scalar.start : scalar.end], scalar.end
            if scalar.style and source.startswith(scalar.style) and "\n" not in source:
                known[scalar.text] = source
        return replace(self.emitter, known=known)

    def _margin(self, start: int, end: int, column: int) -> int:
        """How far the lines of a block scalar are indented."""
        lines = filter(str.strip, self.text[start:end].split("\n"))
        return min((len(line) - len(line.lstrip(" ")) for line in lines), default=column + 2)

    def _column(self, position: int) -> int:
        return position - self.text.rfind("\n", 0, position) - 1

    def _line_end(self, position: int) -> int:
        end = self.text.find("\n", position)
        return end if end >= 0 else len(self.text)


def _counterparts(span: Span, old: Any, new: Any) -> list[tuple[Span, Any, Any]] | None:
    """Each entry's place, old value and new value, if a collection keeps the entries it has."""
    if span.kind == "sequence" and isinstance(new, list) and len(old) == len(new):
        return list(zip((entry.value for entry in span.entries), old, new, strict=True))
    own = {entry.key.text: entry.value for entry in span.entries if entry.key}
    if span.kind == "mapping" and isinstance(new, dict) and own.keys() == old.keys() == new.keys():
        return [(value, old[key], new[key]) for key, value in own.items()]
    return None


def _same_shape(span: Span, old: Any, new: Any) -> bool:
    if digest(old) == digest(new) or not (span.is_flow or isinstance(new, dict | list)):
        return True
    pairs = _counterparts(span, old, new)
    return pairs is not None and all(_same_shape(*inner) for inner in pairs)


def _in_order(new: Any, old: Any) -> Any:
    """The new value, with the keys that it keeps in their old order."""
    if not (isinstance(new, dict) and isinstance(old, dict)):
        return new
    return {key: _in_order(new[key], old.get(key)) for key in old | new if key in new}
