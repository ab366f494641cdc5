"""Runs two versions on the same cases through `tasks`, and compares them in pairs."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec import structs
from sqlalchemy import ColumnElement, func, select

from trimtab.bus.chunks import pack
from trimtab.evidence import paired
from trimtab.ledger.columns import insert_many
from trimtab.promoter import tables
from trimtab.promoter.domain.measures import GatedVerifiers, Outcome
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import EvaluationState
from trimtab.promoter.repository.results import outcome_columns, outcome_of
from trimtab.promoter.repository.state import Ledger
from trimtab.runstore import runs as stored
from trimtab.runstore import tables as run_tables
from trimtab.runstore.tables import runs
from trimtab.schemas import limits
from trimtab.schemas.cases import Case
from trimtab.schemas.commands import Actor, Supplied
from trimtab.schemas.definition import Definition
from trimtab.schemas.evidence import Evidence, Flag
from trimtab.schemas.fields import Arm
from trimtab.schemas.models import UNANSWERED
from trimtab.schemas.quantities import duration
from trimtab.schemas.tasks import EvaluationTask, Question, trial_run_id
from trimtab.schemas.versions import Version

_MOST_CASES_PER_TASK = 100
_CONTENT_BYTES_PER_CASE = 2000
_CASES_PER_PROMPT_TASK = 20
ARMS: tuple[Arm, Arm] = ("control", "candidate")


def obstacle(definition: Definition, supplied: Supplied | None = None) -> str | None:
    """Why nothing at all can be evaluated offline for this agent, if so."""
    if definition.objective is None:
        return "The agent has no objective."
    if not (definition.executable or supplied):
        return "The agent has no executor."
    if not any(verifier.works_offline for verifier in definition.gated_verifiers.values()):
        return "None of the agent's verifiers works offline."
    return None


def unavailable(reason: str) -> Evidence:
    return Evidence(stage="eval", verdict="unavailable", reason=reason, alpha=0, units=0, runs=0)


def too_few(cases: int, needed: int) -> Evidence:
    reason = f"Too few cases to evaluate: there are {cases:,}, and {needed:,} are needed."
    flags = (Flag(code="too_few_cases", message=reason),)
    return structs.replace(unavailable(reason), verdict="hold", flags=flags)


async def start(
    ledger: Ledger,
    definition: Definition,
    evaluation_id: str,
    versions: tuple[Version, Version],
    cases: Sequence[Case],
    requested_by: Actor | None = None,
) -> None:
    """Fix the cases, and queue them for the executors on both versions."""
    state = await record(ledger, definition, evaluation_id, versions, cases, requested_by)
    await ledger.publish(_tasks(definition, state, versions, cases))


async def record(
    ledger: Ledger,
    definition: Definition,
    evaluation_id: str,
    versions: tuple[Version, Version],
    cases: Sequence[Case],
    requested_by: Actor | None = None,
    supplied: Supplied | None = None,
) -> EvaluationState:
    state = EvaluationState(
        id=evaluation_id,
        **LineageKey.of(versions[0])._asdict(),
        control=versions[0].number,
        candidate=versions[1].number,
        cases=len(cases),
        deadline=ledger.trigger.now + duration(definition.evaluation.timeout),
        requested_by=requested_by,
        supplied=supplied,
    )
    await ledger.put(tables.evaluations, state, awaited=requested_by is not None)
    rows = [{"evaluation": state.id, "id": case.id, "record": case} for case in cases]
    await ledger.execute(insert_many(run_tables.evaluation_cases, rows))
    return state


async def load(ledger: Ledger, evaluation_id: str) -> EvaluationState:
    query = select(tables.evaluations.c.record).where(tables.evaluations.c.id == evaluation_id)
    state: EvaluationState = (await ledger.connection.scalars(query)).one()
    return state


async def outcomes(
    ledger: Ledger, state: EvaluationState, verifiers: Sequence[str]
) -> dict[str, Outcome] | None:
    """Each run's outcome by its id, once these verifiers have scored them all."""
    if await _finished(ledger, state) < 2 * state.cases:
        return None
    # The arms run in turns, so a provider's outage or a spent budget could fail one of them alone.
    answered = func.json_extract_path_text(runs.c.record, "labels", UNANSWERED).is_(None)
    query = select(runs.c.id, *outcome_columns(verifiers)).where(*_finished_runs(state), answered)
    rows = (await ledger.connection.execute(query)).all()
    return None if any(row.pending for row in rows) else {row.id: outcome_of(row) for row in rows}


async def _finished(ledger: Ledger, state: EvaluationState) -> int:
    return await ledger.connection.scalar(select(func.count()).where(*_finished_runs(state))) or 0


def _finished_runs(state: EvaluationState) -> list[ColumnElement[bool]]:
    return [runs.c.evaluation == state.id, runs.c.agent == state.agent, runs.c.status != "running"]


def _tasks(
    definition: Definition,
    state: EvaluationState,
    versions: tuple[Version, Version],
    cases: Sequence[Case],
) -> Iterator[EvaluationTask]:
    questions = (Question(id=case.id, input=case.input, variables=case.variables) for case in cases)
    room = limits.EVENT_BYTES - limits.CONTENT_BYTES - 4096
    # Small tasks interleave the arms, so that a passing outage of something that the agent needs
    # hits both. Only content that is costly to repeat is shared among more cases.
    size = max(len(msgspec.json.encode(version.content)) for version in versions)
    count = min(_MOST_CASES_PER_TASK, 1 + size // _CONTENT_BYTES_PER_CASE)
    if definition.model_use.prompt:
        # Its unanswered runs are left out, and a model's server caches the last prompt.
        count = max(count, _CASES_PER_PROMPT_TASK)
    for number, piece in enumerate(pack(questions, size=room, count=count)):
        # The arms take turns to go first, so that neither always finds the caches warm.
        for index in (number % 2, 1 - number % 2):
            yield EvaluationTask(
                id=f"{state.id}/{ARMS[index]}/{number}",
                **LineageKey.of(state)._asdict(),
                evaluation=state.id,
                arm=ARMS[index],
                content=versions[index].served(),
                cases=piece,
                expires_at=state.deadline,
            )


async def conclude(
    ledger: Ledger,
    definition: Definition,
    gated: GatedVerifiers,
    evaluation_id: str,
    *,
    alpha: float,
    min_cases: int,
) -> Evidence | None:
    """The evidence once every run is scored, or None until then. It is looked at only once."""
    state = await load(ledger, evaluation_id)
    if found := await outcomes(ledger, state, [measure.name for measure in gated.offline]):
        return await _compare(ledger, state, gated, found, alpha, min_cases)
    if await stored.watermark(ledger.connection) < state.deadline:
        return None
    done = await _finished(ledger, state)
    question = "Were all sent?" if state.supplied else "Is an executor running for this agent?"
    return unavailable(
        f"Only {done:,} of {2 * state.cases:,} evaluation runs were finished and scored within "
        f"{definition.evaluation.timeout}. {question}"
    )


async def _compare(
    ledger: Ledger,
    state: EvaluationState,
    gated: GatedVerifiers,
    found: dict[str, Outcome],
    alpha: float,
    min_cases: int,
) -> Evidence:
    def values(case: str, arm: Arm) -> dict[str, float | None]:
        outcome = found.get(trial_run_id(state.id, arm, case))
        return gated.values(outcome, offline) if outcome else {}

    offline, cases = gated.offline, run_tables.evaluation_cases
    query = select(cases.c.id).where(cases.c.evaluation == state.id).order_by(cases.c.id)
    pairs = [
        paired.Pair(values(case, "control"), values(case, "candidate"))
        for case in await ledger.connection.scalars(query)
    ]
    # Thousands of graded scores take seconds, during which the consumer must keep its place.
    compare = partial(paired.compare, pairs=pairs, alpha=alpha)
    if any(measure.objective for measure in offline):
        return await asyncio.to_thread(compare, offline, min_pairs=min_cases)

    # Only guardrails can be measured: they may still object, but nothing can pass.
    objective = next(measure for measure in gated.measures if measure.objective)
    evidence = await asyncio.to_thread(compare, [objective, *offline], min_pairs=0)
    if evidence.verdict == "reject":
        return evidence
    reason = f"{objective.name} does not work offline, so only the guardrails were compared."
    return structs.replace(evidence, verdict="unavailable", reason=reason, p_value=None)
