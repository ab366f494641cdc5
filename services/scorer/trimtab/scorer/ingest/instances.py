"""Keeps the latest report of each process that runs an agent."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlalchemy import case, delete, func
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.ledger.columns import insert_many
from trimtab.schemas.instances import InstanceReport
from trimtab.scorer.queries.instances import EXPIRY
from trimtab.scorer.tables import instances as table

# Long past its expiry, so that a process which was cut off does not have its drops counted again.
_KEPT_FOR = timedelta(days=1)


async def store(
    connection: AsyncConnection, reports: Iterable[InstanceReport], now: datetime
) -> list[tuple[str, int]]:
    """Store each newer report. Returns its agent, with the drops that no earlier report had."""
    latest = {report.key: report for report in sorted(reports, key=lambda r: (r.key, r.at))}
    if not latest:
        return []
    rows = [
        {
            "agent": report.agent,
            "instance": report.instance,
            "started_at": report.started_at,
            "at": report.at,
            "seen_at": now,
            "dropped": report.dropped,
            "newly_dropped": report.dropped,
            "record": report,
        }
        for report in latest.values()
    ]
    statement = insert_many(table, rows)
    new = statement.excluded
    known = case((new.started_at == table.c.started_at, table.c.dropped), else_=0)
    changes = {column.name: new[column.name] for column in table.c if not column.primary_key}
    written = await connection.execute(
        statement.on_conflict_do_update(
            constraint=table.primary_key,
            set_=changes | {"newly_dropped": func.greatest(new.dropped - known, 0)},
            # A report from a clock that was far ahead must not shut out those that follow.
            where=(new.at > table.c.at) | ((table.c.at > now + EXPIRY) & (new.at < now + EXPIRY)),
        ).returning(table.c.agent, table.c.newly_dropped)
    )
    return [(agent, dropped) for agent, dropped in written]


async def forget_silent(engine: AsyncEngine) -> None:
    async with engine.begin() as connection:
        await connection.execute(delete(table).where(table.c.seen_at < func.now() - _KEPT_FOR))
