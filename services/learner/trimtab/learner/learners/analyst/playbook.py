"""The part of a prompt that the analyst owns: a list of notes, and worked examples.

It grows and shrinks by whole items, as in ACE (Zhang et al. 2025, "Agentic Context Engineering"),
so that no rewrite by a model can lose what the prompt already says.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import combinations, takewhile

from trimtab.content import worked_examples
from trimtab.content.template import Template

HEADING = "Notes from earlier runs:"
_BULLET = "- "


@dataclass(frozen=True)
class Playbook:
    """A text, taken apart around its items. Each is one line, and the oldest comes first."""

    before: str
    notes: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    after: str = ""

    @classmethod
    def parse(cls, text: str) -> "Playbook":
        lines = text.split("\n")
        examples = tuple(filter(worked_examples.run_of, lines))
        lines = [line for line in lines if not worked_examples.run_of(line)]
        if HEADING not in lines:
            before, after = _around_the_question("\n".join(lines))
            return cls(before, (), examples, after)
        start = lines.index(HEADING)
        items = list(takewhile(lambda line: line.startswith(_BULLET), lines[start + 1 :]))
        return cls(
            before="\n".join(lines[:start]).rstrip("\n"),
            notes=tuple(item.removeprefix(_BULLET) for item in items),
            examples=examples,
            after="\n".join(lines[start + 1 + len(items) :]).lstrip("\n"),
        )

    @property
    def text(self) -> str:
        notes = "\n".join([HEADING, *(_BULLET + note for note in self.notes)]) if self.notes else ""
        head = "\n\n".join(filter(None, [self.before, notes]))
        head = "\n".join(filter(None, [head, *self.examples]))
        return f"{head}\n\n{self.after}" if self.after else f"{head}\n"

    @property
    def words(self) -> int:
        return sum(len(note.split()) for note in self.notes)

    def note_on(self, topic: str) -> str | None:
        start = f"{Template.escape(topic)}: "
        return next((note for note in self.notes if topic and note.startswith(start)), None)

    def with_note(self, topic: str, text: str) -> "Playbook":
        """A topic has one note, so this sharpens the one that it has."""
        note = Template.escape(f"{topic}: {text}" if topic else text)
        return self.replacing([self.note_on(topic), note], note)

    def replacing(self, old: Iterable[str | None], *new: str) -> "Playbook":
        dropped = set(old)
        return replace(self, notes=(*(n for n in self.notes if n not in dropped), *new))

    def most_alike(self) -> tuple[str, str]:
        """The two notes that share the most words. There must be two."""
        return max(combinations(self.notes, 2), key=lambda pair: _likeness(*pair))

    def within(self, words: int) -> "Playbook":
        """Without as many of the oldest notes as it takes."""
        playbook = self
        while playbook.words > words:
            playbook = replace(playbook, notes=playbook.notes[1:])
        return playbook

    def with_examples(self, new: Iterable[str], most: int) -> "Playbook":
        """Where there is no room, a new example replaces the oldest."""
        return replace(self, examples=tuple(dict.fromkeys([*self.examples, *new]))[-most:])


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first.lower().split(), second.lower().split()).ratio()


def _around_the_question(text: str) -> tuple[str, str]:
    """A last paragraph with a variable in it is the question, which has to stay last."""
    head, _, last = text.rstrip("\n").rpartition("\n\n")
    if head and Template.parse(last).slots:
        return head.rstrip("\n"), text[len(head) :].lstrip("\n")
    return text.rstrip("\n"), ""
