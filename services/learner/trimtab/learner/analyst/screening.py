"""Tries a template on the development runs. It chooses among drafts, and is never evidence."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import cast

from trimtab.learner.analyst.material import Example
from trimtab.llm import Model, ModelError
from trimtab.llm.judging import Work, judge
from trimtab.llm.models import MeteredModel
from trimtab.llm.prompting import answer
from trimtab.schemas.definition import Definition
from trimtab.schemas.prompts import Message
from trimtab.schemas.verifiers import ExactMatchVerifier, JudgeVerifier
from trimtab.strategies.template import Template
from trimtab.strategies.values import same_answer

_FAULTS_OF_THE_REPLY = "refused", "cut_off", "unreadable"


@dataclass(frozen=True)
class Rehearsal:
    """One example under one template. `merit` is from 0, the worst, to 1, or None if unknown."""

    example: Example
    output: str | None
    merit: float | None
    explanation: str | None = None


@dataclass(frozen=True)
class Screen:
    """`check_budget` is called before each example, and stops the screening by raising."""

    claude: Model
    definition: Definition
    examples: Sequence[Example]
    check_budget: Callable[[], None]

    async def rehearse(self, content: str) -> list[Rehearsal]:
        template = Template.parse(content)
        return [await self._rehearse(template, example) for example in self.examples]

    async def _rehearse(self, template: Template, example: Example) -> Rehearsal:
        self.check_budget()
        prompt = template.render(defaultdict(str, example.variables))
        output = None
        try:
            model, messages = cast(MeteredModel, self.claude), [Message("system", prompt)]
            _, output = await answer(model, self.definition, messages, example.input)
            return await self._grade(example, output)
        except ModelError as error:
            if error.failure not in _FAULTS_OF_THE_REPLY:
                raise
            # As at the gate: a failed run takes the worst value, and a judge's error is missing.
            return Rehearsal(example, output, 0.0 if output is None else None, str(error))

    async def _grade(self, example: Example, output: str) -> Rehearsal:
        objective = self.definition.objective
        assert objective
        verifier = self.definition.verifiers[objective.optimize_for]
        if isinstance(verifier, ExactMatchVerifier):
            return Rehearsal(example, output, float(same_answer(output, example.expected)))
        if not isinstance(verifier, JudgeVerifier):
            verifier = JudgeVerifier(rubric=objective.success_criteria)
        work = Work(input=example.input, variables=example.variables, output=output)
        graded = await judge(self.claude, self.definition, verifier, work)
        low, high = verifier.bounds
        share = (graded.value - low) / (high - low)
        merit = share if verifier.better == "higher" else 1 - share
        return Rehearsal(example, output, merit, graded.explanation)


def gain(parent: Sequence[Rehearsal], candidate: Sequence[Rehearsal]) -> float:
    """The mean rise in merit, over the examples that have one under both templates."""
    rises = [
        after.merit - before.merit
        for before, after in zip(parent, candidate, strict=True)
        if before.merit is not None and after.merit is not None
    ]
    return fmean(rises) if rises else 0.0
