"""Finds the agent or the strategy that a request names, or refuses it."""

from trimtab.content.problems import did_you_mean
from trimtab.promoter.domain import tenancy
from trimtab.promoter.domain.strategy_state import RefusalError, StrategyState
from trimtab.promoter.queries import agents
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState
from trimtab.promoter.repository.state import Ledger
from trimtab.schemas.fields import SHARED
from trimtab.schemas.proposals import Proposal


async def applied_agent(ledger: Ledger, name: str) -> AgentState:
    state = await agents.agent(ledger.connection, name)
    if state is None:
        known = (other.definition.agent for other in await agents.agents(ledger.connection))
        raise RefusalError(f'No agent "{name}" has been applied.{did_you_mean(name, known)}')
    return state


async def open_strategy(
    ledger: Ledger, key: LineageKey, *also: Proposal
) -> tuple[AgentState, StrategyState]:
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
