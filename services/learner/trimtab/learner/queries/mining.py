"""Reads what mining has found: the uses of skills, verdicts on patterns, and the runs it read."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.tables import mining, verdicts
from trimtab.runstore import kept_runs
from trimtab.schemas.definition import Definition
from trimtab.schemas.runs import Run
from trimtab.skills.activity import Activity
from trimtab.skills.rubric import PatternVerdict


async def activity(connection: AsyncConnection, agent: str) -> Activity:
    query = select(mining.c.activity).where(mining.c.agent == agent)
    return await connection.scalar(query) or Activity()


async def pattern_verdicts(
    connection: AsyncConnection, agent: str, *, limit: int
) -> list[PatternVerdict]:
    """The verdicts on an agent's patterns, the latest first."""
    query = select(verdicts.c.record).where(verdicts.c.agent == agent)
    order = verdicts.c.at.desc(), verdicts.c.verdict, verdicts.c.fingerprint
    return list(await connection.scalars(query.order_by(*order).limit(limit)))


async def was_read(connection: AsyncConnection, definition: Definition, run: Run) -> bool:
    """Whether mining or a lesson has read the run, which then cannot become a case."""
    through = await connection.scalar(select(mining.c.read_through).filter_by(agent=run.agent))
    return await kept_runs.was_read(connection, definition, run, through)
