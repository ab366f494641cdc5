"""Chooses the runs that the analyst reads, and the others that it screens drafts on."""

import asyncio
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

from msgspec import Struct

from trimtab.learner.failures.faults import answer_of, has_failed, label_of
from trimtab.learner.failures.grouper import Grouper
from trimtab.llm.quotes import estimate_tokens, redacted, trimmed
from trimtab.plugins import Lesson, Observation
from trimtab.runstore.run_cases import can_rerun, variables_of
from trimtab.schemas.definition import Definition
from trimtab.schemas.failures import Fault
from trimtab.schemas.hashing import draw
from trimtab.schemas.learners import AnalystSettings
from trimtab.schemas.models import UNANSWERED
from trimtab.schemas.verifiers import ExactMatchVerifier

_DEVELOPMENT_SHARE = 1 / 3
_FEWEST_TOKENS_PER_RUN = 250
_TOKENS_PER_KEY = 6
_STEP_FIELDS = "name", "tool", "arguments", "result", "output_summary", "branch", "error"


class Excerpt(Struct, frozen=True, kw_only=True):
    """One run as the analyst sees it: redacted, and cut to its share of the budget.

    `label` is the run's expected answer, if that is a label.
    """

    run: str
    label: str | None
    fields: dict[str, Any]


class Failures(Struct, frozen=True, kw_only=True):
    """One failure group, as far as the analyst has read it."""

    fault: Fault
    description: str
    runs: tuple[Excerpt, ...]


class Material(Struct, frozen=True, kw_only=True):
    """The runs that are read, by group, and the development runs.

    No unit is in both, and neither has a reserved one, which no learner is given.
    """

    groups: tuple[Failures, ...]
    successes: tuple[Excerpt, ...]
    development: tuple[Excerpt, ...]
    tokens_per_run: int

    @property
    def runs(self) -> list[Excerpt]:
        failures = (excerpt for group in self.groups for excerpt in group.runs)
        return list({e.run: e for e in (*failures, *self.successes, *self.development)}.values())


async def gather(lesson: Lesson, settings: AnalystSettings, grouper: Grouper) -> Material:
    """The newest failures and successes, in equal numbers for as long as both last."""
    definition, limit = lesson.definition, 2 * (settings.runs + settings.development_runs)
    badly = await lesson.runs.recent(limit, scored="badly", steps=True)
    well = await lesson.runs.recent(limit, scored="well", steps=True)
    # A run that got no reply from its model says nothing about its prompt.
    badly = [seen for seen in badly if UNANSWERED not in seen.run.labels]
    found = [seen for seen in chain(*zip_longest(badly, well)) if seen]

    held_out = (seen for seen in found if draw("development", _unit(seen)) < _DEVELOPMENT_SHARE)
    development = [seen for seen in held_out if _can_screen_on(seen, definition)]
    development = development[: settings.development_runs]
    units = set(map(_unit, development))
    sample = [seen for seen in found if _unit(seen) not in units]
    if not any(has_failed(seen, definition) for seen in sample):
        sample, development = found, []
    sample = sample[: min(settings.runs, settings.sample_tokens // _FEWEST_TOKENS_PER_RUN)]
    tokens = settings.sample_tokens // max(1, len(sample))
    successes = (seen for seen in sample if not has_failed(seen, definition))
    return Material(
        groups=await failures_in(sample, grouper, tokens),
        successes=tuple(_excerpt(seen, definition, tokens) for seen in successes),
        development=tuple(_excerpt(seen, definition, tokens) for seen in development),
        tokens_per_run=tokens,
    )


async def failures_in(
    observed: Sequence[Observation], grouper: Grouper, tokens_per_run: int
) -> tuple[Failures, ...]:
    """The largest group first."""
    return tuple(
        Failures(
            fault=fault,
            description=grouper.describe(fault, failed),
            runs=tuple(_excerpt(seen, grouper.definition, tokens_per_run) for seen in failed),
        )
        for fault, failed in (await asyncio.to_thread(grouper.group, observed)).items()
    )


def _unit(seen: Observation) -> str:
    return seen.run.unit or seen.run.id


def _can_screen_on(seen: Observation, definition: Definition) -> bool:
    assert definition.objective
    goal = definition.verifiers[definition.objective.optimize_for]
    gradable = seen.expected is not None or not isinstance(goal, ExactMatchVerifier)
    return gradable and can_rerun(seen.run)


def _excerpt(seen: Observation, definition: Definition, tokens: int) -> Excerpt:
    run = seen.run
    fields = {
        "goal": run.goal,
        "input": run.input,
        "variables": variables_of(run),
        "steps": [_given(step, _STEP_FIELDS) for step in seen.steps],
        "output": run.output if seen.expected is None else answer_of(seen, definition),
        "error": run.error,
        "expected": seen.expected,
        "scores": {name: _given(s, ["value", "explanation"]) for name, s in seen.scores.items()},
        "feedback": [_given(item, ["name", "value", "comment"]) for item in seen.feedback],
    }
    given = {name: value for name, value in fields.items() if value not in (None, {}, [])}
    given = _fitted(redacted(given, definition), tokens)
    return Excerpt(run=run.id, label=label_of(given.get("expected")), fields=given)


def _fitted(fields: dict[str, Any], tokens: int) -> dict[str, Any]:
    """The fields within a budget. Small ones stay whole, and the large share what is left."""
    kept = {}
    for index, name in enumerate(sorted(fields, key=lambda name: estimate_tokens(fields[name]))):
        kept[name] = trimmed(fields[name], tokens // (len(fields) - index) - _TOKENS_PER_KEY)
        tokens -= estimate_tokens(kept[name]) + _TOKENS_PER_KEY
    return {name: kept[name] for name in fields}


def _given(record: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(record, name)) is not None}
