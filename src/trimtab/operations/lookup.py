"""Finds what a person named, or lists the alternatives. What is out of scope is not found."""

from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.content.problems import did_you_mean
from trimtab.errors import NotFoundError, OperationError
from trimtab.ledger.scope import EVERYTHING, Scope
from trimtab.promoter.queries import agents, proposals
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState
from trimtab.runstore import runs
from trimtab.schemas.definition import Definition, Strategy
from trimtab.schemas.fields import SHARED
from trimtab.schemas.proposals import Drift, Proposal
from trimtab.schemas.runs import Run
from trimtab.schemas.versions import Version

T = TypeVar("T", Proposal, Drift)

_NAMESAKES = 20


async def agent(connection: AsyncConnection, name: str, scope: Scope = EVERYTHING) -> AgentState:
    if state := await agents.agent(connection, name):
        return state
    known = [other.definition.agent for other in await agents.agents(connection)]
    advice = (
        did_you_mean(name, filter(scope.has_agent, known))
        or " Register it with `trimtab apply FILE`."
    )
    raise NotFoundError(f'There is no agent "{name}".{advice}')


async def strategy(
    connection: AsyncConnection, agent_name: str, name: str | None, tenant: str = SHARED
) -> LineageKey:
    """The named strategy, or the agent's only one."""
    declared = list((await agent(connection, agent_name)).definition.strategies)
    if name is None and len(declared) == 1:
        name = declared[0]
    choices = f"It has: {', '.join(declared) or 'none'}."
    if name is None:
        raise OperationError(f"Name one of the strategies of {agent_name}. {choices}")
    if not await agents.lineage(connection, LineageKey(agent_name, name)):
        raise NotFoundError(f'{agent_name} has no strategy "{name}". {choices}')
    return LineageKey(agent_name, name, tenant)


def declaration(definition: Definition, name: str) -> Strategy:
    if not definition.declares(name):
        choices = ", ".join(definition.strategies) or "none"
        raise NotFoundError(f'{definition.agent} has no strategy "{name}". It has: {choices}.')
    return definition.strategy(name)


async def version(connection: AsyncConnection, key: LineageKey, number: int | None) -> Version:
    """The version with this number, or else the active one."""
    if found := await agents.version(connection, key, number):
        return found
    count = len(await agents.versions(connection, key))
    if count == 0:
        raise NotFoundError(f'The tenant "{key.tenant}" has no versions of "{key.strategy}".')
    raise NotFoundError(f'"{key.strategy}" has no version {number}. The latest is {count}.')


async def proposal(connection: AsyncConnection, id_prefix: str, scope: Scope) -> Proposal:
    found = await proposals.proposals(connection, id_prefix=id_prefix, limit=_NAMESAKES)
    return _one([*filter(scope.has, found)], id_prefix, "proposal", "trimtab proposals list --all")


async def drift(connection: AsyncConnection, id_prefix: str, scope: Scope) -> Drift:
    found = await proposals.drifts(connection, id_prefix=id_prefix, limit=_NAMESAKES)
    return _one([*filter(scope.has, found)], id_prefix, "drift", "trimtab drift list")


async def run(
    connection: AsyncConnection, run_id: str, agent_name: str | None, scope: Scope
) -> Run:
    found = [*filter(scope.has, await runs.find(connection, run_id, agent_name))]
    if not found:
        raise NotFoundError(f'There is no run "{run_id}". A new one takes a moment to be stored.')
    if len(found) > 1:
        owners = " and ".join(sorted(run.agent for run in found))
        raise OperationError(f'{owners} each have a run "{run_id}". Choose one with --agent.')
    return found[0]


def _one(found: Sequence[T], id_prefix: str, noun: str, listing: str) -> T:
    if not (found and id_prefix):
        raise NotFoundError(f'There is no {noun} "{id_prefix}". See `{listing}`.')
    exact = [item for item in found if item.id == id_prefix]
    if len(found) > 1 and not exact:
        raise OperationError(
            f'More than one {noun} starts with "{id_prefix}". Give more of its id.'
        )
    return (exact or found)[0]
