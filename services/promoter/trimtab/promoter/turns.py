"""Finds the agent or the strategy that a request names, or refuses it."""

from trimtab.promoter.core import tenancy
from trimtab.promoter.core.turn import RefusalError, Turn
from trimtab.promoter.ledger import Ledger
from trimtab.schemas.fields import SHARED
from trimtab.schemas.proposals import Proposal
from trimtab.store import agents
from trimtab.store.agents import LineageKey
from trimtab.store.records import AgentState
from trimtab.strategies.problems import did_you_mean


async def applied_agent(ledger: Ledger, name: str) -> AgentState:
    state = await agents.agent(ledger.connection, name)
    if state is None:
        known = (other.definition.agent for other in await agents.agents(ledger.connection))
        raise RefusalError(f'No agent "{name}" has been applied.{did_you_mean(name, known)}')
    return state


async def open_turn(ledger: Ledger, key: LineageKey, *also: Proposal) -> tuple[AgentState, Turn]:
    state = await applied_agent(ledger, key.agent)
    if not state.definition.declares(key.strategy):
        advice = did_you_mean(key.strategy, state.definition.strategies)
        raise RefusalError(f'{key.agent} has no strategy "{key.strategy}".{advice}')
    if key.tenant != SHARED:
        tenancy.check_allowed(state.definition, key.strategy)
    lineage = await agents.lineage(ledger.connection, key)
    if lineage is None:
        raise RefusalError(f'The tenant "{key.tenant}" has no versions of "{key.strategy}".')
    return state, await ledger.load(state, lineage, *also)
