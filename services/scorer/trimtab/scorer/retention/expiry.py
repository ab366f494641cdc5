"""Deletes old runs with all that belongs to them, a bounded batch at a time.

Each agent's horizon walks along its runs in order of arrival. So a run that is kept, because a
decision cites it, is passed once and never read again.
"""

import logging
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import Column, ColumnElement, Table, delete, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.ledger import cutoffs
from trimtab.promoter.queries import agents
from trimtab.promoter.tables import evaluations, lineages
from trimtab.runstore import runs as stored
from trimtab.runstore import tables as run_tables
from trimtab.runstore.runs import RunKey, of_runs
from trimtab.runstore.tables import citations, exposures, runs, traces
from trimtab.schemas.catalog import Event
from trimtab.schemas.runs import Feedback, Run, Trace
from trimtab.scorer import tables

log = logging.getLogger(__name__)

_TIME_TO_SCORE = timedelta(hours=1)
_OF_A_RUN = run_tables.traces, run_tables.feedback, run_tables.scores, run_tables.scoring_jobs


async def unexpired(connection: AsyncConnection, events: Sequence[Event]) -> list[Event]:
    """Without the runs that may have been deleted, which would be scored a second time.

    Their traces and feedback are harmless: with no run, they expire in their turn.
    """
    names = {event.agent for event in events if isinstance(event, Run | Trace | Feedback)}
    passed = await cutoffs.read(connection, tables.horizons, names)
    kept = [event for event in events if not _is_expired(event, passed)]
    if ignored := len(events) - len(kept):
        log.warning("Ignored %d run(s) that began before those that retention has deleted", ignored)
    return kept


def _is_expired(event: Event, passed: dict[str, datetime]) -> bool:
    # An evaluation's copy of a run has the original's start, and is never deleted.
    if not isinstance(event, Run) or event.audition or event.agent not in passed:
        return False
    return event.started_at <= passed[event.agent]


async def sweep(engine: AsyncEngine, keep: timedelta) -> bool:
    """Delete a batch for each agent. Returns whether there is more."""
    async with engine.connect() as connection:
        # Not by the clock alone: what is in a backlog may still need its run.
        cutoff = min(datetime.now(UTC), await stored.watermark(connection)) - keep
        names = {name for t in (runs, traces) async for name in _distinct(connection, t.c.agent)}
    more = False
    for name in sorted(names):
        async with engine.begin() as connection:
            more |= await _sweep_agent(connection, name, cutoff, keep)
    async with engine.begin() as connection:
        return await _sweep_exposures(connection, cutoff) or more


async def _sweep_agent(
    connection: AsyncConnection, agent: str, cutoff: datetime, keep: timedelta
) -> bool:
    known = select(tables.horizons.c.at).where(tables.horizons.c.name == agent)
    since = await connection.scalar(known) or stored.NEVER
    cutoff = await _held_back(connection, agent, cutoff, keep)
    if not (until := await _next_stop(connection, agent, since, cutoff)):
        return False
    await cutoffs.move(connection, tables.horizons, agent, until)

    cited = exists().where(citations.c.agent == agent, citations.c.run_id == runs.c.id)
    evaluated = exists().where(evaluations.c.id == runs.c.evaluation)
    old = select(runs.c.id).where(*_between(runs, agent, since, until), ~cited, ~evaluated)
    locked = await connection.scalars(old.order_by(runs.c.id).with_for_update(of=runs))
    keys = [RunKey(run_id, agent) for run_id in locked]
    for table in (runs, *_OF_A_RUN):
        await connection.execute(delete(table).where(of_runs(table, keys)))
    has_run = exists().where(runs.c.id == traces.c.run_id, runs.c.agent == agent)
    await connection.execute(delete(traces).where(*_between(traces, agent, since, until), ~has_run))
    return True


async def _held_back(
    connection: AsyncConnection, agent: str, cutoff: datetime, keep: timedelta
) -> datetime:
    """No run goes before its scores have matured, or while an experiment may count it."""
    if state := await agents.agent(connection, agent):
        # An absence is scored only once the run has matured, so the run must outlast that moment.
        maturity = state.definition.longest_maturity
        cutoff -= max(timedelta(), maturity + min(maturity, _TIME_TO_SCORE) - keep)
    running = (lineage.experiment for lineage in await agents.lineages(connection, agent))
    return min([cutoff, *(experiment.started_at for experiment in running if experiment)])


async def _next_stop(
    connection: AsyncConnection, agent: str, since: datetime, cutoff: datetime
) -> datetime | None:
    """The arrival that ends the next batch, or None if nothing is due."""
    full: list[datetime] = []
    partial: list[datetime] = []
    for table in (runs, traces):
        due = select(table.c.arrived_at).where(*_between(table, agent, since, cutoff))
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


async def _sweep_exposures(connection: AsyncConnection, cutoff: datetime) -> bool:
    running = lineages.c.record["experiment"]["id"].as_string()
    in_use = set(await connection.scalars(select(running).where(running.is_not(None))))
    async for experiment in _distinct(connection, exposures.c.experiment):
        old = exposures.c.experiment == experiment, exposures.c.started_at < cutoff
        if experiment not in in_use and await cutoffs.delete_some(connection, exposures, *old):
            return True
    return False


async def _distinct(connection: AsyncConnection, column: Column[str]) -> AsyncIterator[str]:
    """One probe of an index for each value, where DISTINCT would read all of it."""
    value = ""
    while value := await connection.scalar(select(func.min(column)).where(column > value)) or "":
        yield value
