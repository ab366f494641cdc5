"""The learner's part in retention and in erasure."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from msgspec import structs
from sqlalchemy import delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.learner import tables
from trimtab.learner.mining.repository import Cursor
from trimtab.learner.tables import inbox, mining, schedules
from trimtab.ledger import cutoffs, erasures
from trimtab.llm.tables import LEARNER
from trimtab.promoter.queries import agents
from trimtab.runstore import kept_runs
from trimtab.runstore.tables import erasures as run_erasures
from trimtab.schemas.catalog import Event
from trimtab.schemas.decisions import Decision
from trimtab.schemas.scores import ScoreBatch
from trimtab.skills.activity import Activity
from trimtab.skills.statistics import Memory


async def unexpired(connection: AsyncConnection, events: Sequence[Event]) -> list[Event]:
    """Without what is so old that the inbox may have forgotten having applied it."""
    passed = await cutoffs.read(connection, tables.horizons, [inbox.name])
    if (horizon := passed.get(inbox.name)) is None:
        return list(events)
    kept: list[Event] = []
    for event in events:
        if isinstance(event, ScoreBatch):
            recent = tuple(score for score in event.scores if score.at > horizon)
            kept.append(structs.replace(event, scores=recent))
        elif isinstance(event, Decision) and (event.at > horizon or event.erasure):
            kept.append(event)
    return kept


async def sweep(engine: AsyncEngine, keep: timedelta) -> bool:
    """Delete a batch of old ids. Returns whether there are more."""
    cutoff = datetime.now(UTC) - keep
    async with engine.begin() as connection:
        # Scores go by their run's start. A horizon that passed a run before it had matured would
        # drop the score for its absence, and leave windows with only the runs that got feedback.
        waits = (state.definition.longest_maturity for state in await agents.agents(connection))
        matured = cutoff - max(waits, default=timedelta())
        last = select(func.max(inbox.c.created_at)).where(inbox.c.created_at < matured)
        applied = 0
        if until := await connection.scalar(last):
            await cutoffs.move(connection, tables.horizons, inbox.name, until)
            applied = await cutoffs.delete_some(connection, inbox, inbox.c.created_at <= until)
    async with engine.begin() as connection:
        read = await kept_runs.expire_reads(connection, cutoff)
    return cutoffs.BATCH in (applied, read)


async def erase(engine: AsyncEngine) -> None:
    """Drop what was derived from an erasure's runs, once they can no longer be read again."""
    ours, theirs = tables.erasures, run_erasures
    due = select(ours).join(theirs, theirs.c.id == ours.c.id)
    due = due.where(ours.c.done_at.is_(None), theirs.c.done_at.is_not(None))
    async with engine.begin() as connection:
        for erasure in await connection.execute(due.with_for_update(skip_locked=True, of=ours)):
            # Neither replies nor the miner's counts say which runs they came from.
            await connection.execute(delete(LEARNER.replies))
            groups = tables.failure_groups
            await connection.execute(delete(groups).where(groups.c.agent == erasure.agent))
            afresh = {**Cursor()._asdict(), "memory": Memory(), "activity": Activity()}
            await connection.execute(
                update(mining).where(mining.c.agent == erasure.agent).values(afresh)
            )
            lessons = update(schedules).where(schedules.c.agent == erasure.agent)
            await connection.execute(lessons.values(last_outcome=None))
            await erasures.finish(connection, ours, erasure.id)
