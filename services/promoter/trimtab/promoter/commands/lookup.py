"""Finds the agent or the strategy that a request names, or refuses it."""

from trimtab.content.problems import did_you_mean
from trimtab.promoter.domain import tenancy
from trimtab.promoter.domain.strategy_state import RefusalError, StrategyState
from trimtab.promoter.queries import agents
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState
from trimtab.promoter.repository.unit_of_work import UnitOfWork
from trimtab.schemas.fields import SHARED
from trimtab.schemas.proposals import Proposal


async def applied_agent(uow: UnitOfWork, name: str) -> AgentState:
    agent = await agents.agent(uow.connection, name)
    if agent is None:
        known = (other.definition.agent for other in await agents.agents(uow.connection))
        raise RefusalError(f'No agent "{name}" has been applied.{did_you_mean(name, known)}')
    return agent


async def open_strategy(
    uow: UnitOfWork, key: LineageKey, *also: Proposal
) -> tuple[AgentState, StrategyState]:
    agent = await applied_agent(uow, key.agent)
    if not agent.definition.declares(key.strategy):
        advice = did_you_mean(key.strategy, agent.definition.strategies)
        raise RefusalError(f'{key.agent} has no strategy "{key.strategy}".{advice}')
    if key.tenant != SHARED:
        tenancy.check_allowed(agent.definition, key.strategy)
    lineage = await agents.lineage(uow.connection, key)
    if lineage is None:
        raise RefusalError(f'The tenant "{key.tenant}" has no versions of "{key.strategy}".')
    return agent, await uow.load(agent, lineage, *also)
