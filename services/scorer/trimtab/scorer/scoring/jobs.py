"""The queue of scoring that has to happen later."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.runstore.runs import RunKey, of_runs
from trimtab.runstore.tables import scoring_jobs as jobs
from trimtab.runstore.tables import watermarks


def _due(now: datetime) -> ColumnElement[bool]:
    watermark = select(func.min(watermarks.c.at)).scalar_subquery()
    free = jobs.c.leased_until.is_(None) | (jobs.c.leased_until < now)
    return (jobs.c.due_at <= watermark) & free


async def due_fast(
    connection: AsyncConnection, agents: Collection[str], now: datetime, limit: int
) -> list[tuple[RunKey, str]]:
    """Due jobs as (run, verifier). Those of an agent that is not applied wait until it is."""
    query = select(jobs).where(~jobs.c.slow, jobs.c.agent.in_(agents), _due(now)).limit(limit)
    return [(RunKey(r.run_id, r.agent), r.verifier) for r in await connection.execute(query)]


async def due_lanes(
    connection: AsyncConnection, agents: Collection[str], now: datetime
) -> list[tuple[str, str]]:
    """Each (agent, slow verifier) that has work."""
    query = select(jobs.c.agent, jobs.c.verifier).distinct()
    rows = await connection.execute(query.where(jobs.c.slow, jobs.c.agent.in_(agents), _due(now)))
    return [(row.agent, row.verifier) for row in rows]


async def lease(
    connection: AsyncConnection, lane: tuple[str, str], now: datetime, until: datetime, limit: int
) -> list[RunKey]:
    """Take a lane's oldest jobs. If this replica dies, another takes them after `until`."""
    key = jobs.c.run_id, jobs.c.agent, jobs.c.verifier
    oldest = (
        select(*key)
        .where(jobs.c.slow, jobs.c.agent == lane[0], jobs.c.verifier == lane[1], _due(now))
        .order_by(jobs.c.due_at)
        .limit(limit)
        .with_for_update(skip_locked=True, of=jobs)
    )
    statement = update(jobs).where(tuple_(*key).in_(oldest)).values(leased_until=until)
    return [RunKey(*row) for row in await connection.execute(statement.returning(*key[:2]))]


async def finish(
    connection: AsyncConnection, verifier: str, keys: Collection[RunKey], until: datetime
) -> set[RunKey]:
    """Remove the jobs that are still under this lease.

    News about a run clears its job's lease, so a result from before the news is discarded.
    """
    statement = delete(jobs).where(
        of_runs(jobs, keys), jobs.c.verifier == verifier, jobs.c.leased_until == until
    )
    rows = await connection.execute(statement.returning(jobs.c.run_id, jobs.c.agent))
    return {RunKey(*row) for row in rows}
