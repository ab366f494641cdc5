"""Chooses the runs that the analyst reads, and the others that it screens candidates on."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

from msgspec import Struct

from trimtab.llm.quoting import estimate_tokens, redacted, trimmed
from trimtab.plugins import Lesson, Observation
from trimtab.schemas.claude import AnalystSettings
from trimtab.schemas.hashing import draw
from trimtab.schemas.verifiers import ExactMatchVerifier

_DEVELOPMENT_SHARE = 1 / 3
_FEWEST_TOKENS_PER_RUN = 250
_MOST_TOKENS_PER_EXAMPLE = 4_000
_TOKENS_PER_KEY = 6
_STEP_FIELDS = "name", "tool", "arguments", "result", "output_summary", "branch", "error"


class Excerpt(Struct, frozen=True, kw_only=True):
    """One run as the analyst sees it: redacted, and cut to its share of the budget."""

    run: str
    fields: dict[str, Any]


class Example(Struct, frozen=True, kw_only=True):
    """A run that can be made again with another template. It is redacted, and whole."""

    run: str
    input: Any
    variables: dict[str, str]
    expected: Any


class Material(Struct, frozen=True, kw_only=True):
    """No unit is in both parts, and neither has a reserved one, which no learner is given."""

    sample: tuple[Excerpt, ...]
    development: tuple[Example, ...]


async def gather(lesson: Lesson, settings: AnalystSettings) -> Material:
    """The newest failures and successes, in equal numbers for as long as both last."""
    limit = 2 * (settings.runs + settings.development_runs)
    badly = await lesson.runs.recent(limit, scored="badly", steps=True)
    well = await lesson.runs.recent(limit, scored="well", steps=True)
    found = [seen for seen in chain(*zip_longest(badly, well)) if seen]

    held_out = (seen for seen in found if draw("development", _unit(seen)) < _DEVELOPMENT_SHARE)
    development = [seen for seen in held_out if _can_replay(seen, lesson)]
    development = development[: settings.development_runs]
    units = set(map(_unit, development))
    sample = [seen for seen in found if _unit(seen) not in units]
    if not sample:
        sample, development = found, []
    sample = sample[: min(settings.runs, settings.sample_tokens // _FEWEST_TOKENS_PER_RUN)]
    return Material(
        sample=tuple(
            _excerpt(seen, lesson, settings.sample_tokens // len(sample)) for seen in sample
        ),
        development=tuple(_example(seen, lesson) for seen in development),
    )


def fitted(fields: dict[str, Any], tokens: int) -> dict[str, Any]:
    """The fields within a budget. Small ones stay whole, and the large share what is left."""
    kept = {}
    for index, name in enumerate(sorted(fields, key=lambda name: estimate_tokens(fields[name]))):
        kept[name] = trimmed(fields[name], tokens // (len(fields) - index) - _TOKENS_PER_KEY)
        tokens -= estimate_tokens(kept[name]) + _TOKENS_PER_KEY
    return {name: kept[name] for name in fields}


def _unit(seen: Observation) -> str:
    return seen.run.unit or seen.run.id


def _can_replay(seen: Observation, lesson: Lesson) -> bool:
    """Only a prompt agent is one call to Claude. Any other has code that a learner cannot run."""
    definition, run = lesson.definition, seen.run
    assert definition.objective
    prompt = run.prompts.get(lesson.active.strategy)
    if definition.model_use.prompt != lesson.active.strategy or prompt is None or run.truncated:
        return False
    goal = definition.verifiers[definition.objective.optimize_for]
    gradable = seen.expected is not None or not isinstance(goal, ExactMatchVerifier)
    return gradable and estimate_tokens([run.input, prompt.variables]) <= _MOST_TOKENS_PER_EXAMPLE


def _example(seen: Observation, lesson: Lesson) -> Example:
    return Example(
        run=seen.run.id,
        input=redacted(seen.run.input, lesson.definition),
        variables=redacted(seen.run.prompts[lesson.active.strategy].variables, lesson.definition),
        expected=redacted(seen.expected, lesson.definition),
    )


def _excerpt(seen: Observation, lesson: Lesson, tokens: int) -> Excerpt:
    run, strategy = seen.run, lesson.active.strategy
    served, prompt = run.strategies.get(strategy), run.prompts.get(strategy)
    fields = {
        "version": served and served.version,
        "status": run.status,
        "goal": run.goal,
        "input": run.input,
        "variables": prompt and prompt.variables,
        "output": run.output,
        "error": run.error,
        "scores": {name: _given(s, ["value", "explanation"]) for name, s in seen.scores.items()},
        "feedback": [_given(item, ["name", "value", "comment"]) for item in seen.feedback],
        "steps": [_given(step, _STEP_FIELDS) for step in seen.steps],
    }
    given = {name: value for name, value in fields.items() if value not in (None, {}, [])}
    return Excerpt(run=run.id, fields=fitted(redacted(given, lesson.definition), tokens))


def _given(record: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(record, name)) is not None}
