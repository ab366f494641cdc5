"""Evaluates a verifier's candidate: both versions score reserved runs that people have judged.

Only the scorer runs verifiers. So each run is published again as two evaluation runs, which
carry the fields to score them by, and none of the feedback that they are compared with.
"""

import asyncio
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import structs
from sqlalchemy import select

from trimtab.bus.chunks import pack
from trimtab.evidence import paired
from trimtab.kinds.verifier import fields_of
from trimtab.plugins import Observation
from trimtab.promoter.domain import gate
from trimtab.promoter.domain.agreement import AGREEMENT, agreement, verdict
from trimtab.promoter.domain.strategy_state import StrategyState
from trimtab.promoter.evaluations import cases
from trimtab.promoter.evaluations import paired as evaluations
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState
from trimtab.promoter.repository.state import Ledger
from trimtab.runstore import runs as stored
from trimtab.runstore.tables import evaluation_cases
from trimtab.schemas import limits
from trimtab.schemas.cases import Case
from trimtab.schemas.fields import SHARED, Arm
from trimtab.schemas.hashing import digest
from trimtab.schemas.proposals import Proposal
from trimtab.schemas.runs import Audition, Run, Trace, Trial
from trimtab.schemas.tasks import trial_run_id

_STEPS_PER_TRACE = 20
_HEADROOM_BYTES = 4096


async def start(
    ledger: Ledger, state: AgentState, strategy_state: StrategyState, proposal: Proposal
) -> None:
    definition, feedback = state.definition, strategy_state.declared.agrees_with
    name = definition.verifier_of(proposal.strategy)
    if name is None or feedback is None:
        reason = "The strategy has no `agrees_with`, so there is no feedback to measure it by."
        gate.conclude_evaluation(strategy_state, proposal, evaluations.unavailable(reason))
        return
    key = LineageKey.of(proposal)
    pair = await ledger.version(key, proposal.parent), await ledger.version(key, proposal.version)
    auditions = [
        Audition(verifier=name, fields=fields_of(definition, key.strategy, version.content))
        for version in pair
    ]
    room = limits.EVENT_BYTES - _HEADROOM_BYTES - max(map(_size, auditions))
    bounds, needed = definition.verifiers[name].bounds, definition.evaluation.min_cases
    reserved = await cases.reserved(ledger.connection, state, SHARED, feedback)
    judged = [
        (seen, Case(id=digest(seen.run.id), input=people, expected=seen.expected))
        for found in await stored.observe(ledger.connection, reserved, steps=True)
        if (seen := found.with_answer(definition)).run.status == "succeeded"
        and (people := verdict(seen.feedback, feedback, bounds)) is not None
        and _size(seen.run) <= room
    ]
    if len(judged) < needed:
        gate.conclude_evaluation(strategy_state, proposal, evaluations.too_few(len(judged), needed))
        return

    evaluation = ledger.trigger.new_id()
    await evaluations.record(ledger, definition, evaluation, pair, [case for _, case in judged])
    await ledger.publish(
        event
        for seen, case in judged
        for arm, audition in zip(evaluations.ARMS, auditions, strict=True)
        for event in _copy(
            seen, Trial(evaluation=evaluation, case=case.id, arm=arm, audition=audition)
        )
    )
    note = f"Both versions are scoring {len(judged):,} runs that people have judged."
    strategy_state.amend(proposal, evaluation=evaluation, evidence={}, note=note)


async def finish(
    ledger: Ledger, strategy_state: StrategyState, proposal: Proposal, evaluation_id: str
) -> None:
    """A case's input is what people said of its run."""
    definition = strategy_state.definition
    name = definition.verifier_of(proposal.strategy)
    assert name is not None
    state = await evaluations.load(ledger, evaluation_id)
    outcomes = await evaluations.outcomes(ledger, state, [name])
    if outcomes is None:
        if await stored.watermark(ledger.connection) >= state.deadline:
            reason = f"The runs were not all scored within {definition.evaluation.timeout}."
            gate.conclude_evaluation(strategy_state, proposal, evaluations.unavailable(reason))
        return

    def agreed(case: Case, arm: Arm) -> dict[str, float | None]:
        _, score = outcomes[trial_run_id(state.id, arm, case.id)].scores.get(name, ("", None))
        return {AGREEMENT.name: agreement(score, case.input, definition.verifiers[name].bounds)}

    query = select(evaluation_cases.c.record).where(evaluation_cases.c.evaluation == state.id)
    judged: Sequence[Case] = (await ledger.connection.scalars(query.order_by("id"))).all()
    evidence = await asyncio.to_thread(
        paired.compare,
        [AGREEMENT],
        [paired.Pair(agreed(case, "control"), agreed(case, "candidate")) for case in judged],
        alpha=gate.evaluation_alpha(strategy_state, proposal),
        min_pairs=definition.evaluation.min_cases,
    )
    gate.conclude_evaluation(strategy_state, proposal, evidence)


def _copy(seen: Observation, trial: Trial) -> Iterator[Run | Trace]:
    run_id = trial_run_id(trial.evaluation, trial.arm, trial.case)
    for steps in pack(seen.steps, size=limits.EVENT_BYTES // 2, count=_STEPS_PER_TRACE):
        yield Trace(run_id=run_id, agent=seen.run.agent, steps=steps, keep=True)
    yield structs.replace(seen.run, id=run_id, trigger="evaluation", dry_run=True, trial=trial)


def _size(value: Audition | Run) -> int:
    return len(msgspec.json.encode(value))
