"""Erases the content of runs. Their rows and scores stay, so that no statistic changes."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import structs
from sqlalchemy import Row, case, delete, exists, literal, literal_column, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.ledger import erasures
from trimtab.ledger.columns import insert_many
from trimtab.ledger.locks import lock, share
from trimtab.llm.tables import SCORER
from trimtab.privacy.capture import screened
from trimtab.runstore import runs as stored
from trimtab.runstore import tables as run_tables
from trimtab.runstore.erasure import covers
from trimtab.runstore.runs import RunKey, of_runs
from trimtab.runstore.tables import citations, runs, scores
from trimtab.schemas.catalog import Event
from trimtab.schemas.decisions import Decision
from trimtab.schemas.definition import Privacy
from trimtab.schemas.hashing import digest
from trimtab.schemas.runs import SCREENING, Feedback, Run, Trace
from trimtab.scorer import repository, tables
from trimtab.scorer.outbox import announce

_BATCH = 500
_ERASED = "[erased]"
_STORING = "scorer/storing"


async def admit(connection: AsyncConnection, events: Sequence[Event]) -> list[Event]:
    """Note new erasures, and leave out the traces and feedback of runs that one covers."""
    await share(connection, _STORING)
    for event in events:
        if isinstance(event, Decision) and event.erasure:
            await erasures.note(connection, tables.erasures, event.erasure)
    keys = [RunKey(e.run_id, e.agent) if isinstance(e, Trace | Feedback) else None for e in events]
    erased = await _covered(connection, {key for key in keys if key})
    return [event for event, key in zip(events, keys, strict=True) if key not in erased]


async def erase_latecomers(connection: AsyncConnection, events: Sequence[Event]) -> set[RunKey]:
    """Call once the events are stored: a run can arrive after the erasure that covers it."""
    arrived = {RunKey.of(event) for event in events if isinstance(event, Run)}
    late = await _covered(connection, arrived)
    await _blank(connection, late)
    return late


async def erase_again(engine: AsyncEngine, late: Collection[RunKey]) -> None:
    """Call once latecomers are committed, and before their offsets are.

    A batch that began earlier could not see them, and may be storing their traces or feedback.
    """
    if late:
        async with engine.begin() as connection:
            await lock(connection, _STORING)
            await _blank(connection, late)


async def proceed(engine: AsyncEngine) -> bool:
    """Take one erasure a batch further. Returns whether there was one."""
    table = tables.erasures
    async with engine.begin() as connection:
        # Past the watermark, no replica is still storing a batch that knew nothing of it.
        due = table.c.done_at.is_(None), table.c.noted_at < await stored.watermark(connection)
        query = select(table).where(*due).order_by(table.c.noted_at).limit(1)
        erasure = (await connection.execute(query.with_for_update(skip_locked=True))).first()
        if erasure is None:
            return False
        if batch := await _next_batch(connection, erasure):
            keys = {RunKey(row.id, erasure.agent) for row in batch}
            await _blank(connection, keys | await _copies(connection, erasure.agent, keys))
            progress = update(table).values(
                reached_start=batch[-1].started_at,
                reached_run=batch[-1].id,
                runs=erasure.runs + len(batch),
            )
            await connection.execute(progress.where(table.c.id == erasure.id))
        else:
            # A judge's reply is kept by a digest of its question, which names no run.
            await connection.execute(delete(SCORER.replies))
            await erasures.finish(connection, table, erasure.id)
            await announce(connection, [erasure.agent])
    return True


async def _next_batch(connection: AsyncConnection, erasure: Row[Any]) -> Sequence[Any]:
    # These repeat what `covers` says, in the form that the partial indexes need.
    if erasure.unit is None:
        indexed = (runs.c.tenant == erasure.tenant) & (runs.c.tenant != literal_column("''"))
    else:
        indexed = (runs.c.unit == erasure.unit) | (runs.c.id == erasure.unit)
    order = runs.c.started_at, runs.c.id
    query = select(*order).join(tables.erasures, covers(tables.erasures))
    query = query.where(tables.erasures.c.id == erasure.id, runs.c.agent == erasure.agent, indexed)
    query = query.where(runs.c.status.is_not(None))
    if erasure.reached_start:
        reached = erasure.reached_start, erasure.reached_run
        query = query.where(tuple_(*order) > tuple_(*map(literal, reached)))
    return (await connection.execute(query.order_by(*order).limit(_BATCH))).all()


async def _copies(connection: AsyncConnection, agent: str, keys: Collection[RunKey]) -> set[RunKey]:
    """The replays of these runs, and the evaluation runs of the cases that were made from them."""
    replays = runs.c.unit.in_([key.id for key in keys]) & runs.c.evaluation.startswith(SCREENING)
    evaluated = runs.c.unit.in_([digest(key.id) for key in keys]) & runs.c.evaluation.is_not(None)
    found = await connection.scalars(
        select(runs.c.id).where(runs.c.agent == agent, replays | evaluated)
    )
    return {RunKey(run_id, agent) for run_id in found}


async def _covered(connection: AsyncConnection, keys: Collection[RunKey]) -> set[RunKey]:
    names = {key.agent for key in keys}
    if not names or not await connection.scalar(
        select(exists().where(tables.erasures.c.agent.in_(names)))
    ):
        return set()
    copied = exists().where(
        citations.c.agent == runs.c.agent, citations.c.case == runs.c.unit, citations.c.erased
    )
    source = runs.alias("source")
    replayed = runs.c.evaluation.startswith(SCREENING) & exists().where(
        source.c.agent == runs.c.agent, source.c.id == runs.c.unit, ~source.c.has_content
    )
    covered = exists().where(covers(tables.erasures)) | copied | replayed
    query = select(runs.c.id, runs.c.agent).where(of_runs(runs, keys), covered)
    return {RunKey(*row) for row in await connection.execute(query)}


async def _blank(connection: AsyncConnection, keys: Collection[RunKey]) -> None:
    if not keys:
        return
    await repository.lock_runs(connection, keys)
    rows = [
        {**RunKey.of(run)._asdict(), "record": _without_content(run), "has_content": False}
        for run in await stored.fetch(connection, keys)
    ]
    if rows:
        statement = insert_many(runs, rows)
        changes = {name: statement.excluded[name] for name in ("record", "has_content")}
        await connection.execute(
            statement.on_conflict_do_update(index_elements=RunKey._fields, set_=changes)
        )
    for table in (run_tables.traces, run_tables.feedback, run_tables.scoring_jobs):
        await connection.execute(delete(table).where(of_runs(table, keys)))
    error = case((scores.c.error.is_not(None), _ERASED))
    await connection.execute(
        update(scores).where(of_runs(scores, keys)).values(explanation=None, error=error)
    )


def _without_content(run: Run) -> Run:
    # What the record says of its own capture is only its producer's word.
    bare = screened(structs.replace(run, capture="full"), Privacy(capture="none"))
    return structs.replace(bare, input_ref=None, output_ref=None, labels={})
