"""Reads the runs that are new to mining, and stores what came of them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import structs
from sqlalchemy import select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.mining.analysis import Analysis
from trimtab.learner.tables import mining, sent, verdicts
from trimtab.ledger.columns import insert_many
from trimtab.plugins import Observation
from trimtab.runstore import runs as stored
from trimtab.runstore import samples
from trimtab.schemas.definition import Definition
from trimtab.skills.activity import Activity
from trimtab.skills.miner import Judgement
from trimtab.skills.rubric import PatternVerdict
from trimtab.skills.statistics import Memory

_BATCH = 100


class Cursor(NamedTuple):
    """The last run that was read, in order of arrival."""

    read_through: datetime = stored.NEVER
    last_run: str = ""


class Batch(NamedTuple):
    """The runs after `start`, up to `end`, and when the one after them arrived, if one has."""

    runs: list[Observation]
    start: Cursor
    end: Cursor
    next_arrival: datetime | None


async def cursor(connection: AsyncConnection, agent: str) -> Cursor:
    query = select(mining.c.read_through, mining.c.last_run).where(mining.c.agent == agent)
    return Cursor(*(await connection.execute(query)).first() or ())


async def unread(
    connection: AsyncConnection, definition: Definition, after: Cursor, watermark: datetime
) -> Batch:
    """The next runs that arrived by the watermark, whose steps are therefore all stored."""
    arrived = await samples.arrived_after(connection, definition, after, _BATCH + 1)
    ready = [(at, run) for at, run in arrived[:_BATCH] if at <= watermark]
    return Batch(
        runs=await stored.observe(connection, [run for _, run in ready], steps=True),
        start=after,
        end=Cursor(ready[-1][0], ready[-1][1].id) if ready else after,
        next_arrival=arrived[len(ready)][0] if len(arrived) > len(ready) else None,
    )


async def reset(connection: AsyncConnection, agent: str) -> None:
    """Forget all that was counted, and go back to before the first run."""
    empty = {**Cursor()._asdict(), "memory": Memory(), "activity": Activity()}
    await connection.execute(update(mining).filter_by(agent=agent).values(empty))


async def load(connection: AsyncConnection, agent: str) -> Analysis:
    query = select(mining.c.memory, mining.c.activity).where(mining.c.agent == agent)
    return Analysis(*(await connection.execute(query)).first() or (Memory(), Activity()))


async def save(connection: AsyncConnection, agent: str, analysis: Analysis, batch: Batch) -> bool:
    """Store the counts after a batch. False, with nothing stored, if the cursor has moved."""
    start, end = batch.start, batch.end
    row = {**end._asdict(), "memory": analysis.memory, "activity": analysis.activity}
    unmoved = (mining.c.read_through == start.read_through) & (mining.c.last_run == start.last_run)
    statement = insert(mining).values(agent=agent, **row)
    changes = {name: statement.excluded[name] for name in row}
    upsert = statement.on_conflict_do_update(index_elements=["agent"], set_=changes, where=unmoved)
    if await connection.scalar(upsert.returning(mining.c.agent)) is None:
        return False
    await _keep_verdicts(connection, agent, analysis.judgements, end.read_through)
    return True


async def unsent(connection: AsyncConnection, ids: Collection[str]) -> set[str]:
    if not ids:
        return set()
    return set(ids) - set(await connection.scalars(select(sent.c.id).where(sent.c.id.in_(ids))))


async def _keep_verdicts(
    connection: AsyncConnection, agent: str, judgements: Sequence[Judgement], at: datetime
) -> None:
    rows = []
    for judgement in judgements:
        given: dict[str, Any] = structs.asdict(judgement) | {"at": at}
        record = PatternVerdict(**{name: given[name] for name in PatternVerdict.__struct_fields__})
        key = {"agent": agent, "fingerprint": record.fingerprint, "verdict": record.verdict}
        rows.append({**key, "at": at, "record": record})
    if rows:
        statement = insert_many(verdicts, rows)
        latest = {"at": statement.excluded.at, "record": statement.excluded.record}
        await connection.execute(
            statement.on_conflict_do_update(constraint=verdicts.primary_key, set_=latest)
        )
