"""Moves proposals on as their evidence comes in."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select, union, update
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.evidence import budget
from trimtab.promoter import tables
from trimtab.promoter.commands import tenants
from trimtab.promoter.domain import gate
from trimtab.promoter.domain.measures import GatedVerifiers
from trimtab.promoter.domain.strategy_state import StrategyState
from trimtab.promoter.evaluations import cases, paired, supplied, verifier
from trimtab.promoter.experiments import progress
from trimtab.promoter.queries import agents
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState, EvaluationState
from trimtab.promoter.repository.state import Ledger
from trimtab.schemas.definition import Definition
from trimtab.schemas.evidence import Evidence
from trimtab.schemas.proposals import Phase, Proposal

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
        strategy_state = await ledger.load(state, lineage)
        if lineage.experiment:
            more |= await progress.look(connection, strategy_state, settle)
        await advance(ledger, state, strategy_state)
    await _answer_evaluations(ledger, state)
    return more


async def advance(ledger: Ledger, state: AgentState, strategy_state: StrategyState) -> None:
    """Take each of the turn's proposals as far as it can go now, and save the turn."""
    await tenants.catch_up(ledger, strategy_state)
    # A verifier is measured against people's feedback; every other kind, by the verifiers.
    start, finish = (
        (verifier.start, verifier.finish)
        if strategy_state.lineage.kind == "verifier"
        else (_start_evaluation, _finish_evaluation)
    )
    for proposal in strategy_state.open_proposals():
        if proposal.phase is Phase.EVALUATING:
            await ledger.save(
                strategy_state
            )  # An evaluation reads its candidate's content from the ledger.
            if proposal.evaluation is None:
                await start(ledger, state, strategy_state, proposal)
            else:
                await finish(ledger, strategy_state, proposal, proposal.evaluation)
    gate.advance_queue(strategy_state)
    await ledger.save(strategy_state)
    if strategy_state.lineage.changed_at == strategy_state.now:
        await tenants.lead(ledger, state, strategy_state.lineage)


async def _start_evaluation(
    ledger: Ledger, state: AgentState, strategy_state: StrategyState, proposal: Proposal
) -> None:
    definition = state.definition
    reason = paired.obstacle(definition)
    chosen = [] if reason else await cases.choose(ledger.connection, state, proposal.tenant)
    if not (reason or chosen or definition.answer_key):
        reason = "The agent has no cases."
    if reason:
        gate.conclude_evaluation(strategy_state, proposal, paired.unavailable(reason))
        return
    if len(chosen) < definition.evaluation.min_cases:
        evidence = paired.too_few(len(chosen), definition.evaluation.min_cases)
        gate.await_cases(strategy_state, proposal, evidence)
        return
    key, evaluation_id = LineageKey.of(proposal), ledger.trigger.new_id()
    pair = await ledger.version(key, proposal.parent), await ledger.version(key, proposal.version)
    await paired.start(ledger, definition, evaluation_id, pair, chosen)
    note = f"Both versions are running on {len(chosen):,} cases."
    strategy_state.amend(proposal, evaluation=evaluation_id, evidence={}, note=note)


async def _finish_evaluation(
    ledger: Ledger, strategy_state: StrategyState, proposal: Proposal, evaluation_id: str
) -> None:
    definition = strategy_state.definition
    evidence = await paired.conclude(
        ledger,
        definition,
        GatedVerifiers(definition, strategy_state.lineage.carried),
        evaluation_id,
        alpha=gate.evaluation_alpha(strategy_state, proposal),
        min_cases=definition.evaluation.min_cases,
    )
    if evidence:
        gate.conclude_evaluation(strategy_state, proposal, evidence)


async def _answer_evaluations(ledger: Ledger, state: AgentState) -> None:
    """Give people the results of the evaluations that they asked for."""
    table, definition = tables.evaluations, state.definition
    query = select(table.c.record).where(table.c.agent == definition.agent, table.c.awaited)
    for asked in (await ledger.connection.scalars(query)).all():
        if evidence := await _evidence(ledger, definition, asked):
            await ledger.execute(update(table).where(table.c.id == asked.id).values(awaited=False))
            assert asked.requested_by
            trigger = replace(ledger.trigger, actor=asked.requested_by, cause=asked.id)
            await _answer(replace(ledger, trigger=trigger), state, asked, evidence)


async def _evidence(
    ledger: Ledger, definition: Definition, asked: EvaluationState
) -> Evidence | None:
    if reason := paired.obstacle(definition, asked.supplied):
        return paired.unavailable(reason)
    return await paired.conclude(
        ledger,
        definition,
        GatedVerifiers(definition, {}),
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
    decision = ledger.trigger.decision(
        "refused" if refusal else "evaluated",
        asked.agent,
        refusal or f"Version {asked.candidate} against {asked.control}{source}: {evidence.reason}",
        strategy=asked.strategy,
        tenant=asked.tenant,
        version=asked.candidate,
        evidence=(evidence,),
    )
    await ledger.record([decision])
