"""Reads the failure groups that the learner keeps."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.tables import failure_groups
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.definition import Definition
from trimtab.schemas.failures import FailureGroup


def grouped_strategies(definition: Definition) -> list[str]:
    """Groups are kept for the strategies that an analyst learns."""
    learners = {name: strategy.learned_by for name, strategy in definition.strategies.items()}
    return [name for name, learner in learners.items() if learner and learner.use == "analyst"]


async def groups(connection: AsyncConnection, key: LineageKey) -> list[FailureGroup]:
    """The largest first."""
    query = select(failure_groups.c.groups).where(key.matches(failure_groups))
    return await connection.scalar(query) or []
