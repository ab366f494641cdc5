"""Makes drafts from a prompt and its failures: with new notes, with worked examples, or revised."""

from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Any

from trimtab.content import worked_examples
from trimtab.content.template import Template
from trimtab.content.values import texts
from trimtab.kinds import prompt
from trimtab.kinds.guards import guard
from trimtab.learner.learners.analyst import edits
from trimtab.learner.learners.analyst.material import Excerpt, Failures, Material
from trimtab.learner.learners.analyst.playbook import Playbook
from trimtab.learner.learners.analyst.questions import RUNS_PER_QUESTION, Questions
from trimtab.llm import ModelError
from trimtab.llm.quotes import estimate_tokens
from trimtab.plugins import Lesson
from trimtab.schemas.failures import Fault
from trimtab.schemas.learners import AnalystSettings

_EXAMPLES_PER_GROUP = 2
_MOST_EXAMPLES = 16
_TOKENS_PER_EXAMPLE = 200
_MOST_MERGES = 3


@dataclass(frozen=True)
class Draft:
    """A prompt, and all that was done to the active version to reach it."""

    content: Any
    groups: dict[Fault, str] = field(default_factory=dict)
    findings: tuple[tuple[str, str], ...] = ()
    confidence: float | None = None

    @property
    def playbook(self) -> Playbook:
        return Playbook.parse(prompt.instructions(self.content))

    def changed(self, text: str, groups: Sequence[Failures], *found: tuple[str, str]) -> "Draft":
        return Draft(
            prompt.with_instructions(self.content, text),
            self.groups | {group.fault: group.description for group in groups},
            self.findings + found,
        )


class Drafter:
    """Every draft that it gives has passed the guards. `setbacks` say why others were not given.

    `check_budget` is called before each question, and stops the drafting by raising.
    """

    def __init__(
        self,
        questions: Questions,
        lesson: Lesson,
        settings: AnalystSettings,
        material: Material,
        check_budget: Callable[[], None],
    ) -> None:
        self.setbacks: list[str] = []
        self.advice: list[str] = []
        self._questions = questions
        self._lesson = lesson
        self._settings = settings
        self._material = material
        self._check_budget = check_budget
        self._revised: list[Fault] = []
        names = "goal", "input", "variables", "feedback"
        self._sources = texts([[run.fields.get(n) for n in names] for run in material.runs])

    async def drafts(self, base: Draft, groups: Sequence[Failures]) -> AsyncGenerator[Draft, None]:
        """Different ways to mend these failures. A question is asked only once its draft is due."""
        groups = groups[: self._settings.groups]
        noted = await self._with_notes(base, groups)
        if self._lesson.strategy.examples_from_runs:
            shown = self._with_examples(noted, groups)
            if shown.content != noted.content and self._passes(shown):
                yield shown
        if noted is not base:
            yield noted
        for group in sorted(groups, key=lambda group: self._revised.count(group.fault)):
            if revised := await self._revise(base, group):
                yield revised
            else:
                return

    async def _with_notes(self, base: Draft, groups: Sequence[Failures]) -> Draft:
        draft = base
        for group in groups:
            topic, playbook = _topic(group.fault), draft.playbook
            self._check_budget()
            try:
                note = await self._questions.note(group, self._runs(group), playbook.note_on(topic))
                playbook = await self._shortened(playbook.with_note(topic, note))
            except ModelError as error:
                self._excuse(error)
                continue
            noted = draft.changed(playbook.text, [group], ("note", note))
            draft = noted if self._passes(noted) else draft
        return draft

    def _runs(self, group: Failures) -> list[Excerpt]:
        """A label is best known by all its inputs, also those that were answered well."""
        label = group.fault.subject if group.fault.kind == "answer" else None
        read = (*(run for g in self._material.groups for run in g.runs), *self._material.successes)
        alike = (run for run in read if label and run.label == label)
        return list({run.run: run for run in (*group.runs, *alike)}.values())[:RUNS_PER_QUESTION]

    async def _shortened(self, playbook: Playbook) -> Playbook:
        """Within the budget of length: by merging notes that are alike, or dropping the oldest."""
        for _ in range(_MOST_MERGES):
            if playbook.words <= self._settings.note_words or len(playbook.notes) < 2:
                break
            pair = playbook.most_alike()
            merged = Template.escape(await self._questions.merged(*pair))
            if (shorter := playbook.replacing(pair, merged)).words >= playbook.words:
                break
            playbook = shorter
        return playbook.within(self._settings.note_words)

    def _with_examples(self, base: Draft, groups: Sequence[Failures]) -> Draft:
        """Only runs that were read: a development run would be screened on its own answer."""
        wanted = {group.fault for group in groups}
        read = [group for group in self._material.groups if group.fault in wanted]
        each = ([*filter(None, map(_example, g.runs))][:_EXAMPLES_PER_GROUP] for g in read)
        new = [line for line in chain(*zip_longest(*each)) if line][:_MOST_EXAMPLES]
        if not new:
            return base
        playbook = base.playbook.with_examples(new, _MOST_EXAMPLES)
        return base.changed(playbook.text, read, ("examples", f"{len(set(new))} from failed runs."))

    async def _revise(self, base: Draft, group: Failures) -> Draft | None:
        self._check_budget()
        self._revised.append(group.fault)
        text = prompt.instructions(base.content)
        try:
            revision = await self._questions.revision(text, group, self.setbacks)
            self.advice += filter(None, [revision.variable_advice.strip()])
            if not revision.edits:
                self.setbacks.append(revision.cause)
                return None
            text = edits.apply(text, revision.edits)
        except ModelError as error:
            self._excuse(error)
            return None
        except edits.EditError as error:
            self.setbacks.append(str(error))
            return None
        if Playbook.parse(text).words > max(self._settings.note_words, base.playbook.words):
            self.setbacks.append(f"The notes are over {self._settings.note_words} words.")
            return None
        reasons = (("edit", edit.reason) for edit in revision.edits)
        draft = base.changed(text, [group], ("cause", revision.cause), *reasons)
        return replace(draft, confidence=revision.confidence) if self._passes(draft) else None

    def _passes(self, draft: Draft) -> bool:
        definition, active = self._lesson.definition, self._lesson.active
        problems = guard(
            definition, active.strategy, active.content, draft.content, sources=self._sources
        )
        self.setbacks += (problem.message for problem in problems)
        return not problems

    def _excuse(self, error: ModelError) -> None:
        """A bad reply costs one question. No reply at all ends the drafting."""
        if error.reply is None:
            raise error
        self.setbacks.append(str(error))


def _topic(fault: Fault) -> str:
    """What a note on this fault begins with, by which a later lesson finds it again."""
    if fault.kind == "answer":  # A small model follows a note far better if it says what to reply.
        return f'Answer "{fault.subject}" for this'
    if fault.kind in ("field", "tool"):
        return fault.subject
    return "Format" if fault.kind == "format" else ""


def _example(run: Excerpt) -> str | None:
    given, answer = run.fields.get("input"), run.fields.get("expected")
    whole = given is not None and answer is not None and "[cut]" not in str([given, answer])
    short = estimate_tokens([given, answer]) <= _TOKENS_PER_EXAMPLE
    return worked_examples.line(run.run, given, answer) if whole and short else None
