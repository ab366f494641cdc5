"""Deletes old runs with all that belongs to them, a bounded batch at a time.

Each agent's cutoff moves along its runs in order of arrival. So a run that is kept, because a
decision cites it, is passed once and never read again.
"""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Select, Table, delete, exists, func, select, union
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger import cutoffs
from trimtab.ledger.columns import distinct_values
from trimtab.runstore import tables
from trimtab.runstore.runs import NEVER, RunKey, of_runs
from trimtab.runstore.tables import citations, exposures, runs, traces


async def expired_until(
    connection: AsyncConnection, agents: Collection[str]
) -> dict[str, datetime]:
    """How far each agent's runs have been deleted. None moves until this transaction ends."""
    return await cutoffs.read(connection, tables.cutoffs, agents)


async def agents_due(connection: AsyncConnection, until: datetime) -> list[str]:
    """The agents for which `expire` has something to look at, found in one query."""

    def due_in(table: Table) -> Select[str]:
        agents = distinct_values(table.c.agent)
        since = func.coalesce(tables.cutoffs.c.at, NEVER)
        first = select(func.min(table.c.arrived_at)).where(
            table.c.agent == agents.c.value, table.c.arrived_at > since
        )
        known = agents.outerjoin(tables.cutoffs, tables.cutoffs.c.name == agents.c.value)
        return select(agents.c.value).select_from(known).where(first.scalar_subquery() <= until)

    return sorted(await connection.scalars(union(due_in(runs), due_in(traces))))


async def expire(
    connection: AsyncConnection, agent: str, until: datetime, evaluations: Collection[str]
) -> bool:
    """Delete a batch of what arrived by `until`. Returns whether there may be more.

    Runs that are cited stay, and so do those of `evaluations`.
    """
    known = select(tables.cutoffs.c.at).where(tables.cutoffs.c.name == agent)
    since = await connection.scalar(known) or NEVER
    if not (end := await _end_of_batch(connection, agent, since, until)):
        return False
    await cutoffs.move(connection, tables.cutoffs, agent, end)

    cited = exists().where(citations.c.agent == agent, citations.c.run_id == runs.c.id)
    old = select(runs.c.id, runs.c.evaluation).where(*_between(runs, agent, since, end), ~cited)
    locked = await connection.execute(old.order_by(runs.c.id).with_for_update(of=runs))
    keys = [RunKey(run.id, agent) for run in locked if run.evaluation not in evaluations]
    for table in (runs, traces, tables.feedback, tables.scores, tables.scoring_jobs):
        await connection.execute(delete(table).where(of_runs(table, keys)))
    has_run = exists().where(runs.c.id == traces.c.run_id, runs.c.agent == agent)
    await connection.execute(delete(traces).where(*_between(traces, agent, since, end), ~has_run))
    return True


async def expire_exposures(
    connection: AsyncConnection, until: datetime, running: Collection[str]
) -> bool:
    """Delete a batch of the old exposures of an ended experiment. Returns whether there was one."""
    experiment = distinct_values(exposures.c.experiment).c.value
    first = select(func.min(exposures.c.started_at)).where(exposures.c.experiment == experiment)
    for each in await connection.scalars(select(experiment).where(first.scalar_subquery() < until)):
        old = exposures.c.experiment == each, exposures.c.started_at < until
        if each not in running and await cutoffs.delete_some(connection, exposures, *old):
            return True
    return False


async def _end_of_batch(
    connection: AsyncConnection, agent: str, since: datetime, until: datetime
) -> datetime | None:
    """The arrival that ends the next batch, or None if nothing is due."""
    full: list[datetime] = []
    partial: list[datetime] = []
    for table in (runs, traces):
        due = select(table.c.arrived_at).where(*_between(table, agent, since, until))
        batch = due.order_by(table.c.arrived_at).limit(cutoffs.BATCH).subquery()
        summary = select(func.max(batch.c.arrived_at), func.count())
        last, count = (await connection.execute(summary)).one()
        if count:
            (full if count == cutoffs.BATCH else partial).append(last)
    return min(full) if full else max(partial, default=None)


def _between(
    table: Table, agent: str, since: datetime, until: datetime
) -> list[ColumnElement[bool]]:
    return [table.c.agent == agent, table.c.arrived_at > since, table.c.arrived_at <= until]
