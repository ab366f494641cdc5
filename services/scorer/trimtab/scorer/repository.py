"""The scorer's writes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Boolean, Table, delete, literal_column, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger.columns import copy_in, insert_many
from trimtab.runstore import tables as run_tables
from trimtab.runstore.runs import RunKey, of_runs
from trimtab.schemas.hashing import digest, reserve_draw
from trimtab.schemas.runs import Feedback, Run, Trace
from trimtab.schemas.scores import Score
from trimtab.scorer.scoring.plan import Scoring, settled_at

_NO_RUN = dict.fromkeys(column.name for column in run_tables.runs.c)
_RUN_FIELDS = [name for name in _NO_RUN if name not in RunKey._fields]


async def claim_runs(
    connection: AsyncConnection, records: Mapping[RunKey, Run | None], now: datetime
) -> dict[RunKey, bool]:
    """Lock these runs' rows, creating those that are missing, and store each newer record.

    A run and its feedback may reach two scorers at once; whichever is second waits here, and then
    sees all that the first wrote. Rows are taken in one order, so two batches cannot deadlock.
    An abandoned run is locked but left as it is. Returns the keys that were written, each with
    whether its row is new.
    """
    if not records:
        return {}
    runs = run_tables.runs
    statement = insert_many(runs, [_row(key, records[key], now) for key in sorted(records)])
    new, old = statement.excluded.status, runs.c.status
    written = await connection.execute(
        statement.on_conflict_do_update(
            index_elements=RunKey._fields,
            set_={name: statement.excluded[name] for name in _RUN_FIELDS},
            where=new.is_not(None) & (old.is_(None) | ((old == "running") & (new != "running"))),
        ).returning(runs.c.id, runs.c.agent, literal_column("xmax = 0", Boolean))
    )
    return {RunKey(run_id, agent): created for run_id, agent, created in written}


async def lock_runs(connection: AsyncConnection, keys: Collection[RunKey]) -> None:
    runs = run_tables.runs
    query = select(runs.c.id).where(of_runs(runs, keys)).order_by(runs.c.id, runs.c.agent)
    await connection.execute(query.with_for_update())


async def read_runs(
    connection: AsyncConnection, keys: Collection[RunKey], status: str | None = None
) -> list[tuple[Run, datetime]]:
    """The stored records, each with the time at which it settled."""
    if not keys:
        return []
    runs = run_tables.runs
    wanted = runs.c.status == status if status else runs.c.status.is_not(None)
    query = select(runs.c.record, runs.c.settled_at).where(of_runs(runs, keys), wanted)
    return [(row.record, row.settled_at) for row in await connection.execute(query)]


async def overwrite_runs(connection: AsyncConnection, runs: Sequence[Run], now: datetime) -> None:
    """Replace records whose rows are locked."""
    if runs:
        await _upsert(connection, run_tables.runs, [_row(RunKey.of(run), run, now) for run in runs])


async def store_traces(connection: AsyncConnection, traces: Iterable[Trace]) -> None:
    by_key = {(t.run_id, t.agent, digest([step.id for step in t.steps])): t for t in traces}
    rows = [
        {"run_id": key[0], "agent": key[1], "id": key[2], "steps": by_key[key].steps}
        for key in sorted(by_key)
    ]
    if rows:
        await connection.execute(insert_many(run_tables.traces, rows).on_conflict_do_nothing())


async def store_feedback(connection: AsyncConnection, given: Iterable[Feedback]) -> set[RunKey]:
    """Keep the highest (time, id) in each slot. Returns the runs whose feedback has changed."""
    rows = {}
    for item in sorted(given, key=lambda item: (item.at, item.id)):
        slot = digest([item.name, item.author, sorted(set(item.subjects))])
        key = {"run_id": item.run_id, "agent": item.agent, "slot": slot}
        rows[*key.values()] = key | {
            "name": item.name,
            "at": item.at,
            "id": item.id,
            "record": item,
        }
    if not rows:
        return set()
    table = run_tables.feedback
    statement = insert_many(table, list(rows.values()))
    new = statement.excluded
    written = await connection.execute(
        statement.on_conflict_do_update(
            constraint=table.primary_key,
            set_={"at": new.at, "id": new.id, "record": new.record},
            where=tuple_(new.at, new.id) > tuple_(table.c.at, table.c.id),
        ).returning(table.c.run_id, table.c.agent)
    )
    return {RunKey(*row) for row in written}


async def store_exposures(connection: AsyncConnection, runs: Iterable[Run], now: datetime) -> None:
    rows = [
        {
            "experiment": served.experiment,
            "run_id": run.id,
            "unit": run.unit or run.id,
            "started_at": min(run.started_at, now),
            "candidate": served.arm == "candidate",
            "share": served.share,
        }
        for run in runs
        if run.live
        for served in run.strategies.values()
        if served.experiment and served.arm and served.share
    ]
    if rows:
        await connection.execute(insert_many(run_tables.exposures, rows).on_conflict_do_nothing())


async def clear_fast_jobs(connection: AsyncConnection, keys: Collection[RunKey]) -> None:
    if keys:
        jobs = run_tables.scoring_jobs
        await connection.execute(delete(jobs).where(of_runs(jobs, keys), ~jobs.c.slow))


async def store_scoring(connection: AsyncConnection, scoring: Scoring) -> None:
    """Write the scores, and schedule the jobs."""
    if scoring.scores:
        await _store_scores(connection, scoring.scores)
    if scoring.jobs:
        rows = [{**job._asdict(), "leased_until": None} for job in scoring.jobs]
        await _upsert(connection, run_tables.scoring_jobs, rows)


async def _store_scores(connection: AsyncConnection, scores: Iterable[tuple[str, Score]]) -> None:
    """Their runs are locked, so a score that replaces none has no row yet."""
    first, later = [], []
    for agent, score in scores:
        key, result = (score.run_id, agent, score.verifier), score.result
        row = *key, result.verifier_version, result.value, result.error, result.explanation
        if score.replaces is None:
            first.append(row)
        else:
            later.append(dict(zip(run_tables.scores.c.keys(), row, strict=True)))
    if first:
        await copy_in(connection, run_tables.scores, sorted(first))
    if later:
        await _upsert(connection, run_tables.scores, later)


async def _upsert(connection: AsyncConnection, table: Table, rows: list[dict[str, Any]]) -> None:
    statement = insert_many(table, rows)
    changes = {c.name: statement.excluded[c.name] for c in table.c if not c.primary_key}
    await connection.execute(
        statement.on_conflict_do_update(constraint=table.primary_key, set_=changes)
    )


def _row(key: RunKey, run: Run | None, now: datetime) -> dict[str, Any]:
    if run is None:
        return _NO_RUN | key._asdict() | {"arrived_at": now}
    return {
        "id": run.id,
        "agent": run.agent,
        "status": run.status,
        "started_at": run.started_at,
        "settled_at": settled_at(run, now),
        "arrived_at": now,
        "tenant": run.tenant,
        "unit": run.trial.case if run.trial else run.unit,
        "live": run.live,
        "has_content": run.capture != "none",
        "reserve_draw": reserve_draw(run.agent, run.unit or run.id),
        "evaluation": run.trial and run.trial.evaluation,
        "record": run,
    }
