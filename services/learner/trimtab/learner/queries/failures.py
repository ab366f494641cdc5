"""Reads the failure groups that the learner keeps."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.agentfile.learners import BUILT_IN
from trimtab.learner.tables import failure_groups
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.definition import Definition
from trimtab.schemas.failures import FailureGroup


def grouped_strategies(definition: Definition) -> list[str]:
    """The strategies whose learner works from failure groups."""
    uses = {name: s.learned_by.use for name, s in definition.strategies.items() if s.learned_by}
    return [name for name, use in uses.items() if use in BUILT_IN and BUILT_IN[use].groups_failures]


async def groups(connection: AsyncConnection, key: LineageKey) -> list[FailureGroup]:
    """A strategy's failure groups, the largest first."""
    query = select(failure_groups.c.groups).where(key.matches(failure_groups))
    return await connection.scalar(query) or []
