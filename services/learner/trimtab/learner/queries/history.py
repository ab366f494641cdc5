"""How scores have moved: over time, and from one version to the next."""

from datetime import datetime, timedelta

from msgspec import Struct
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.tables import series, windows
from trimtab.ledger.scope import Scope

_POINTS = 60
_WIDEST_WINDOW = timedelta(hours=1)


class Point(Struct, frozen=True):
    """The mean of the scores of the runs that started in one period, from `at`."""

    at: datetime
    mean: float
    scores: int


class VersionMean(Struct, frozen=True):
    """A version's mean score. `strategy` is `STRATEGY/TENANT` for a tenant's own version."""

    strategy: str
    version: int
    mean: float
    scores: int


async def points(
    connection: AsyncConnection, scope: Scope, verifier: str, since: datetime | None
) -> list[Point]:
    """A verifier's mean over equal periods, oldest first. One with no score is left out."""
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


async def served_until(
    connection: AsyncConnection, agent: str, strategy: str, version: int
) -> datetime | None:
    """A time before which every scored live run of this version started, if it has any."""
    rows = await connection.execute(
        select(series.c.versions, series.c.latest).filter_by(agent=agent)
    )
    ends = (
        latest + _WIDEST_WINDOW
        for versions, latest in rows
        for key, number in versions.items()
        if (key.partition("/")[0], number) == (strategy, version)
    )
    return max(ends, default=None)


def _of(scope: Scope, verifier: str) -> list[ColumnElement[bool]]:
    return [*scope.rows_of(windows), windows.c.verifier == verifier]
