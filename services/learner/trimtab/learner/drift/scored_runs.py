"""Reads samples of a series' live runs with their scores, for looking into a fall."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.runstore.tables import runs, scores
from trimtab.schemas.fields import SHARED
from trimtab.schemas.runs import Run

Scored = list[tuple[Run, float]]


class Series(NamedTuple):
    """What scores must share to be pooled."""

    agent: str
    verifier: str
    verifier_version: str
    tenant: str
    versions: Mapping[str, int]


async def latest(
    connection: AsyncConnection,
    series: Series,
    *,
    since: datetime | None = None,
    until: datetime,
    most: int,
) -> Scored:
    """Of the agent's `most` last scored runs before `until`, those that are in the series."""
    start = runs.c.started_at
    period = (start >= since) & (start < until) if since else start < until
    return await _read(connection, series, period, start.desc(), most)


async def earliest(
    connection: AsyncConnection, series: Series, *, since: datetime, most: int
) -> Scored:
    """Of the agent's `most` first scored runs from `since`, those that are in the series."""
    start = runs.c.started_at
    return await _read(connection, series, start >= since, start.asc(), most)


async def _read(
    connection: AsyncConnection,
    series: Series,
    period: ColumnElement[bool],
    order: ColumnElement[datetime],
    most: int,
) -> Scored:
    of_run = (scores.c.run_id == runs.c.id) & (scores.c.agent == runs.c.agent)
    query = (
        select(runs.c.record, scores.c.value)
        .join(scores, of_run & (scores.c.verifier == series.verifier))
        .where(runs.c.agent == series.agent, runs.c.live, period)
        .where(scores.c.value.is_not(None), scores.c.verifier_version == series.verifier_version)
    )
    if series.tenant != SHARED:
        query = query.where(runs.c.tenant == series.tenant)
    rows = await connection.execute(query.order_by(order).limit(most))
    return [(run, value) for run, value in rows if run.versions == series.versions]
