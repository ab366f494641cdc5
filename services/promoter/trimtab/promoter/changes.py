"""Requests that propose a version, or decide which one serves."""

from collections.abc import Callable
from typing import TypeVar

from trimtab.promoter import (
    definitions,
    skills,
    tenants,
)
from trimtab.promoter.advancing import advance
from trimtab.promoter.core import approvals, proposing
from trimtab.promoter.core.turn import RefusalError, Turn
from trimtab.promoter.ledger import Ledger
from trimtab.promoter.turns import applied_agent, open_turn
from trimtab.schemas import commands
from trimtab.schemas.proposals import Proposed
from trimtab.schemas.runs import Run
from trimtab.store import proposals
from trimtab.store import runs as stored
from trimtab.store.agents import LineageKey
from trimtab.store.records import AgentState
from trimtab.strategies.values import texts

OnProposal = TypeVar("OnProposal", commands.Approve, commands.Activate, commands.Reject)


async def propose(ledger: Ledger, request: commands.Propose | Proposed) -> None:
    state = await applied_agent(ledger, request.agent)
    candidate = await tenants.fork(ledger, state, request.candidate)
    escalations = await skills.admit(ledger, state, candidate)
    key = LineageKey(request.agent, candidate.strategy, candidate.tenant)
    state, turn = await open_turn(ledger, key)
    if isinstance(request, Proposed) and state.definition.learner(key.strategy) is None:
        raise RefusalError(f'Only people may change "{key.strategy}": it has no learner.')
    parent = await ledger.version(key, turn.lineage.active)
    cited = {stored.RunKey(run_id, key.agent) for run_id in candidate.source_runs}
    sources = await stored.fetch(ledger.connection, cited)
    await tenants.check_sources(ledger, turn, sources)
    proposing.propose(
        turn,
        request.id,
        candidate,
        parent.content,
        "learner" if isinstance(request, Proposed) else "person",
        sources=_what_people_wrote(sources),
        override=None if isinstance(request, Proposed) else request.override,
        escalations=escalations,
    )
    await advance(ledger, state, turn)


async def on_proposal(
    ledger: Ledger, command: OnProposal, decide: Callable[[Turn, OnProposal], None]
) -> None:
    proposal = await proposals.proposal(ledger.connection, command.proposal)
    if proposal is None or proposal.agent != command.agent:
        raise RefusalError(f"{command.agent} has no proposal {command.proposal}.")
    state, turn = await open_turn(ledger, LineageKey.of(proposal), proposal)
    decide(turn, command)
    await _carry_out(ledger, state, turn)


async def rollback(ledger: Ledger, command: commands.Rollback) -> None:
    key = LineageKey.of(command)
    state, turn = await open_turn(ledger, key)
    if command.to is not None and command.to in turn.versions:
        turn.versions[command.to] = await ledger.version(key, command.to)
    approvals.rollback(turn, command)
    await _carry_out(ledger, state, turn)


async def abort_canary(ledger: Ledger, command: commands.AbortCanary) -> None:
    state, turn = await open_turn(ledger, LineageKey.of(command))
    approvals.abort_canary(turn, command)
    await _carry_out(ledger, state, turn)


async def _carry_out(ledger: Ledger, state: AgentState, turn: Turn) -> None:
    await advance(ledger, state, turn)
    if turn.lineage.kind == "verifier":  # Only a person's decision changes which version is active.
        await definitions.put_in_force(ledger, state)


def _what_people_wrote(found: list[Run]) -> list[str]:
    return texts([[run.input, [p.variables for p in run.prompts.values()]] for run in found])
