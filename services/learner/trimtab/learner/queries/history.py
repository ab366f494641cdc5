"""How scores and evidence have moved: over time, and from one version to the next."""

from datetime import datetime, timedelta

from msgspec import Struct
from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.tables import series, windows
from trimtab.ledger.scope import Scope
from trimtab.promoter import tables
from trimtab.promoter.records import Look
from trimtab.runstore import tables as run_tables
from trimtab.runstore.tables import runs, scores
from trimtab.schemas.evidence import Stage

_POINTS = 60


class Point(Struct, frozen=True):
    """The mean of the scores of the runs that started in one stretch of time, from `at`."""

    at: datetime
    mean: float
    scores: int


class VersionMean(Struct, frozen=True):
    """`strategy` is `STRATEGY/TENANT` for a tenant's own version."""

    strategy: str
    version: int
    mean: float
    scores: int


async def points(
    connection: AsyncConnection, scope: Scope, verifier: str, since: datetime | None
) -> list[Point]:
    """Stretches of equal length, oldest first. One with no score is left out."""
    wanted = _of(scope, verifier) + ([windows.c.start >= since] if since else [])
    span = select(func.min(windows.c.start), func.max(windows.c.start)).where(*wanted)
    first, last = (await connection.execute(span)).one()
    if first is None:
        return []
    width = max((last - first) / (_POINTS - 1), timedelta(seconds=1))
    at, count = func.date_bin(width, windows.c.start, first).label("at"), func.sum(windows.c.scores)
    query = select(at, func.sum(windows.c.total), count).where(*wanted).group_by("at")
    rows = await connection.execute(query.having(count > 0).order_by("at"))
    return [Point(at, total / int(n), int(n)) for at, total, n in rows]


async def version_means(
    connection: AsyncConnection, scope: Scope, verifier: str
) -> list[VersionMean]:
    lineups = select(series.c.lineup, series.c.versions).where(*scope.rows_of(series))
    served = {row.lineup: row.versions for row in await connection.execute(lineups)}
    query = select(windows.c.lineup, func.sum(windows.c.total), func.sum(windows.c.scores))
    sums: dict[tuple[str, int], tuple[float, int]] = {}
    for lineup, total, count in await connection.execute(
        query.where(*_of(scope, verifier)).group_by(windows.c.lineup)
    ):
        for key in served.get(lineup, {}).items():
            before = sums.get(key, (0.0, 0))
            sums[key] = before[0] + total, before[1] + int(count)
    return [VersionMean(*key, total / n, n) for key, (total, n) in sorted(sums.items()) if n > 0]


async def looks(connection: AsyncConnection, proposal: str) -> dict[Stage, tuple[Look, ...]]:
    table = tables.looks
    query = select(table.c.stage, table.c.record).where(table.c.proposal == proposal)
    return {row.stage: row.record for row in await connection.execute(query)}


async def trial_cases(connection: AsyncConnection, evaluation: str) -> list[str]:
    table = run_tables.evaluation_cases
    return list(await connection.scalars(select(table.c.id).filter_by(evaluation=evaluation)))


async def trial_scores(
    connection: AsyncConnection, evaluation: str, verifier: str, *, failed: float
) -> dict[str, float]:
    """By run, for those that have a score. One that did not succeed has `failed`."""
    own = scores.c.run_id == runs.c.id, scores.c.agent == runs.c.agent
    score = select(scores.c.value).where(*own, scores.c.verifier == verifier).scalar_subquery()
    value = case((runs.c.status == "succeeded", score), else_=failed)
    rows = await connection.execute(select(runs.c.id, value).where(runs.c.evaluation == evaluation))
    return {run_id: found for run_id, found in rows if found is not None}


def _of(scope: Scope, verifier: str) -> list[ColumnElement[bool]]:
    return [*scope.rows_of(windows), windows.c.verifier == verifier]
