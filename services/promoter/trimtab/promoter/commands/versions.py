"""Requests that propose a version, or decide which one serves."""

from collections.abc import Callable
from typing import TypeVar

from trimtab.content.values import texts
from trimtab.promoter.advance import advance
from trimtab.promoter.commands import definitions, skills, tenants
from trimtab.promoter.commands.lookup import applied_agent, open_strategy
from trimtab.promoter.domain import approvals
from trimtab.promoter.domain import proposals as proposing
from trimtab.promoter.domain.strategy_state import RefusalError, StrategyState
from trimtab.promoter.queries import proposals
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState
from trimtab.promoter.repository.state import Ledger
from trimtab.runstore import runs as stored
from trimtab.schemas import commands
from trimtab.schemas.proposals import Proposed
from trimtab.schemas.runs import Run

OnProposal = TypeVar("OnProposal", commands.Approve, commands.Activate, commands.Reject)


async def propose(ledger: Ledger, request: commands.Propose | Proposed) -> None:
    state = await applied_agent(ledger, request.agent)
    candidate = await tenants.fork(ledger, state, request.candidate)
    escalations = await skills.admit(ledger, state, candidate)
    key = LineageKey(request.agent, candidate.strategy, candidate.tenant)
    state, strategy_state = await open_strategy(ledger, key)
    if isinstance(request, Proposed) and state.definition.learner(key.strategy) is None:
        raise RefusalError(f'Only people may change "{key.strategy}": it has no learner.')
    parent = await ledger.version(key, strategy_state.lineage.active)
    cited = {stored.RunKey(run_id, key.agent) for run_id in candidate.source_runs}
    sources = await stored.fetch(ledger.connection, cited)
    await tenants.check_sources(ledger, strategy_state, sources)
    proposing.propose(
        strategy_state,
        request.id,
        candidate,
        parent.content,
        "learner" if isinstance(request, Proposed) else "person",
        sources=_what_people_wrote(sources),
        override=None if isinstance(request, Proposed) else request.override,
        escalations=escalations,
    )
    await advance(ledger, state, strategy_state)


async def on_proposal(
    ledger: Ledger, command: OnProposal, decide: Callable[[StrategyState, OnProposal], None]
) -> None:
    proposal = await proposals.proposal(ledger.connection, command.proposal)
    if proposal is None or proposal.agent != command.agent:
        raise RefusalError(f"{command.agent} has no proposal {command.proposal}.")
    state, strategy_state = await open_strategy(ledger, LineageKey.of(proposal), proposal)
    decide(strategy_state, command)
    await _carry_out(ledger, state, strategy_state)


async def rollback(ledger: Ledger, command: commands.Rollback) -> None:
    key = LineageKey.of(command)
    state, strategy_state = await open_strategy(ledger, key)
    if command.to is not None and command.to in strategy_state.versions:
        strategy_state.versions[command.to] = await ledger.version(key, command.to)
    approvals.rollback(strategy_state, command)
    await _carry_out(ledger, state, strategy_state)


async def abort_canary(ledger: Ledger, command: commands.AbortCanary) -> None:
    state, strategy_state = await open_strategy(ledger, LineageKey.of(command))
    approvals.abort_canary(strategy_state, command)
    await _carry_out(ledger, state, strategy_state)


async def _carry_out(ledger: Ledger, state: AgentState, strategy_state: StrategyState) -> None:
    await advance(ledger, state, strategy_state)
    if (
        strategy_state.lineage.kind == "verifier"
    ):  # Only a person's decision changes which version is active.
        await definitions.put_in_force(ledger, state)


def _what_people_wrote(found: list[Run]) -> list[str]:
    return texts([[run.input, [p.variables for p in run.prompts.values()]] for run in found])
