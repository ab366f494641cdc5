"""The queue of scoring that has to happen later. A job is due once the watermark has passed it.

Fast jobs are done in the transaction that takes them. Slow ones are leased to a worker.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Text,
    any_,
    delete,
    func,
    literal,
    select,
    tuple_,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger.columns import upsert_many
from trimtab.runstore.runs import RunKey, of_runs
from trimtab.runstore.tables import scoring_jobs as jobs
from trimtab.runstore.tables import watermarks

WHOLE_RUN = ""
"""In place of a verifier: the job is to score the run by all of them."""

_IS_DUE = jobs.c.due_at <= select(func.min(watermarks.c.at)).scalar_subquery()


class Job(NamedTuple):
    """A reason to look at a run again, once every event from before `due_at` is stored."""

    run_id: str
    agent: str
    verifier: str
    slow: bool
    due_at: datetime

    @property
    def run(self) -> RunKey:
        return RunKey(self.run_id, self.agent)


class Queue(NamedTuple):
    """The slow jobs of one verifier."""

    agent: str
    verifier: str


async def add(connection: AsyncConnection, new: Iterable[Job]) -> None:
    """Each replaces the job of the same run and verifier, and ends its lease."""
    if rows := [{**job._asdict(), "leased_until": None} for job in new]:
        await connection.execute(upsert_many(jobs, rows))


async def next_due(
    connection: AsyncConnection, agents: Collection[str], *, slow: bool
) -> datetime | None:
    """When the first of these agents' jobs is or was due. It costs one index probe an agent."""
    agent = func.unnest(literal(list(agents), ARRAY(Text))).column_valued()
    first = select(func.min(jobs.c.due_at)).where(jobs.c.slow == slow, jobs.c.agent == agent)
    each = select(agent, first.scalar_subquery().label("due_at")).subquery()
    earliest: datetime | None = await connection.scalar(select(func.min(each.c.due_at)))
    return earliest


async def due_fast(connection: AsyncConnection, agents: Collection[str], limit: int) -> list[Job]:
    query = select(*jobs.c[Job._fields]).where(~jobs.c.slow, _of_agents(agents), _IS_DUE)
    return [Job(*row) for row in await connection.execute(query.limit(limit))]


async def remove_fast(connection: AsyncConnection, keys: Collection[RunKey]) -> None:
    if keys:
        await connection.execute(delete(jobs).where(of_runs(jobs, keys), ~jobs.c.slow))


async def due_queues(
    connection: AsyncConnection, agents: Collection[str], now: datetime
) -> set[Queue]:
    """Those that have a job to lease."""
    query = select(jobs.c.agent, jobs.c.verifier).where(_of_agents(agents), _can_be_leased(now))
    return {Queue(*row) for row in await connection.execute(query.distinct())}


async def lease(
    connection: AsyncConnection, queue: Queue, now: datetime, until: datetime, limit: int
) -> list[RunKey]:
    """Take a queue's oldest jobs. If this replica dies, another takes them after `until`."""
    key = jobs.c.run_id, jobs.c.agent, jobs.c.verifier
    oldest = (
        select(*key)
        .where(jobs.c.agent == queue.agent, jobs.c.verifier == queue.verifier, _can_be_leased(now))
        .order_by(jobs.c.due_at)
        .limit(limit)
        .with_for_update(skip_locked=True, of=jobs)
    )
    statement = update(jobs).where(tuple_(*key).in_(oldest)).values(leased_until=until)
    return [RunKey(*row) for row in await connection.execute(statement.returning(*key[:2]))]


async def finish(
    connection: AsyncConnection, verifier: str, keys: Collection[RunKey], until: datetime
) -> set[RunKey]:
    """Remove the jobs that are still under the lease that ends at `until`, and return their runs.

    A change to a run ends its job's lease, so a result from before the change is discarded.
    """
    statement = delete(jobs).where(
        of_runs(jobs, keys), jobs.c.verifier == verifier, jobs.c.leased_until == until
    )
    rows = await connection.execute(statement.returning(jobs.c.run_id, jobs.c.agent))
    return {RunKey(*row) for row in rows}


def _of_agents(agents: Collection[str]) -> ColumnElement[bool]:
    return jobs.c.agent == any_(literal(list(agents), ARRAY(Text)))


def _can_be_leased(now: datetime) -> ColumnElement[bool]:
    return jobs.c.slow & _IS_DUE & (jobs.c.leased_until.is_(None) | (jobs.c.leased_until < now))
