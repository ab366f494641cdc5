"""Moves proposals on as their evidence comes in."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select, union, update
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.evidence import budget
from trimtab.promoter import auditions, cases, evaluations, supplied, tenants
from trimtab.promoter.core import gate
from trimtab.promoter.core.measures import Yardstick
from trimtab.promoter.core.turn import Turn
from trimtab.promoter.experiments import progress
from trimtab.promoter.ledger import Ledger
from trimtab.schemas.definition import Definition
from trimtab.schemas.evidence import Evidence
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.store import agents
from trimtab.store.agents import LineageKey
from trimtab.store.records import AgentState, EvaluationState
from trimtab.store.tables import promoter as tables

_MOVING = Phase.EVALUATING, Phase.QUEUED, Phase.CANARY, Phase.WATCH
_is_moving = tables.proposals.c.phase.in_([phase.value for phase in _MOVING])


async def busy_agents(connection: AsyncConnection) -> list[str]:
    """The agents with something that time or new scores could move."""
    moving = select(tables.proposals.c.agent).where(_is_moving)
    awaited = select(tables.evaluations.c.agent).where(tables.evaluations.c.awaited)
    return list(await connection.scalars(union(moving, awaited)))


async def advance_agent(ledger: Ledger, name: str, settle: timedelta) -> bool:
    """Returns whether an experiment has more matured units to count at once."""
    connection, table = ledger.connection, tables.proposals
    state = await agents.agent(connection, name)
    assert state is not None
    query = select(table.c.strategy, table.c.tenant).where(table.c.agent == name, _is_moving)
    more = False
    for strategy, tenant in await connection.execute(query.distinct()):
        lineage = await agents.lineage(connection, LineageKey(name, strategy, tenant))
        assert lineage is not None
        turn = await ledger.load(state, lineage)
        if lineage.experiment:
            more |= await progress.look(connection, turn, settle)
        await advance(ledger, state, turn)
    await _answer_evaluations(ledger, state)
    return more


async def advance(ledger: Ledger, state: AgentState, turn: Turn) -> None:
    """Take each of the turn's proposals as far as it can go now, and save the turn."""
    await tenants.catch_up(ledger, turn)
    # A verifier is measured against people's feedback; every other kind, by the verifiers.
    start, finish = (
        (auditions.start, auditions.finish)
        if turn.lineage.kind == "verifier"
        else (_start_evaluation, _finish_evaluation)
    )
    for proposal in turn.open_proposals():
        if proposal.phase is Phase.EVALUATING:
            await ledger.save(turn)  # An evaluation reads its candidate's content from the ledger.
            if proposal.evaluation is None:
                await start(ledger, state, turn, proposal)
            else:
                await finish(ledger, turn, proposal, proposal.evaluation)
    gate.advance_queue(turn)
    await ledger.save(turn)
    if turn.lineage.changed_at == turn.now:
        await tenants.lead(ledger, state, turn.lineage)


async def _start_evaluation(
    ledger: Ledger, state: AgentState, turn: Turn, proposal: Proposal
) -> None:
    definition = state.definition
    reason = evaluations.obstacle(definition)
    chosen = [] if reason else await cases.choose(ledger.connection, state, proposal.tenant)
    if not (reason or chosen or definition.answer_key):
        reason = "The agent has no cases."
    if reason:
        gate.conclude_evaluation(turn, proposal, evaluations.unavailable(reason))
        return
    if len(chosen) < definition.evaluation.min_cases:
        evidence = evaluations.too_few(len(chosen), definition.evaluation.min_cases)
        gate.await_cases(turn, proposal, evidence)
        return
    key, evaluation_id = LineageKey.of(proposal), ledger.occasion.new_id()
    pair = await ledger.version(key, proposal.parent), await ledger.version(key, proposal.version)
    await evaluations.start(ledger, definition, evaluation_id, pair, chosen)
    note = f"Both versions are running on {len(chosen):,} cases."
    turn.amend(proposal, evaluation=evaluation_id, evidence={}, note=note)


async def _finish_evaluation(
    ledger: Ledger, turn: Turn, proposal: Proposal, evaluation_id: str
) -> None:
    definition = turn.definition
    evidence = await evaluations.conclude(
        ledger,
        definition,
        Yardstick(definition, turn.lineage.carried),
        evaluation_id,
        alpha=gate.evaluation_alpha(turn, proposal),
        min_cases=definition.evaluation.min_cases,
    )
    if evidence:
        gate.conclude_evaluation(turn, proposal, evidence)


async def _answer_evaluations(ledger: Ledger, state: AgentState) -> None:
    """Give people the results of the evaluations that they asked for."""
    table, definition = tables.evaluations, state.definition
    query = select(table.c.record).where(table.c.agent == definition.agent, table.c.awaited)
    for asked in (await ledger.connection.scalars(query)).all():
        if evidence := await _evidence(ledger, definition, asked):
            await ledger.execute(update(table).where(table.c.id == asked.id).values(awaited=False))
            assert asked.requested_by
            occasion = replace(ledger.occasion, actor=asked.requested_by, cause=asked.id)
            await _answer(replace(ledger, occasion=occasion), state, asked, evidence)


async def _evidence(
    ledger: Ledger, definition: Definition, asked: EvaluationState
) -> Evidence | None:
    if reason := evaluations.obstacle(definition, asked.supplied):
        return evaluations.unavailable(reason)
    return await evaluations.conclude(
        ledger,
        definition,
        Yardstick(definition, {}),
        asked.id,
        alpha=budget.alpha(0),
        min_cases=definition.evaluation.min_cases if asked.attaches else 1,
    )


async def _answer(
    ledger: Ledger, state: AgentState, asked: EvaluationState, evidence: Evidence
) -> None:
    refusal = await supplied.attach(ledger, state, asked, evidence) if asked.attaches else None
    if asked.attaches and not refusal:
        return
    source = ", by supplied results" if asked.supplied else ""
    decision = ledger.occasion.decision(
        "refused" if refusal else "evaluated",
        asked.agent,
        refusal or f"Version {asked.candidate} against {asked.control}{source}: {evidence.reason}",
        strategy=asked.strategy,
        tenant=asked.tenant,
        version=asked.candidate,
        evidence=(evidence,),
    )
    await ledger.record([decision])
