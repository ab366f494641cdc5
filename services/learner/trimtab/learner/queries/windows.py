"""Reads a strategy's scores by version, and the outcome of its last lesson."""

from datetime import datetime

from msgspec import Struct
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.tables import schedules, windows
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.runs import version_key


class Standing(Struct, frozen=True, kw_only=True):
    """How one version of a strategy has scored on live runs, by one version of a verifier."""

    version: int
    verifier: str
    verifier_version: str
    scores: int
    errors: int
    mean: float | None
    since: datetime


async def standings(connection: AsyncConnection, key: LineageKey) -> list[Standing]:
    served = func.jsonb_extract_path_text(windows.c.versions, version_key(key.strategy, key.tenant))
    version = served.label("version")
    query = (
        select(
            version,
            windows.c.verifier,
            windows.c.verifier_version,
            func.sum(windows.c.scores).label("scores"),
            func.sum(windows.c.errors).label("errors"),
            func.sum(windows.c.total).label("total"),
            func.min(windows.c.start).label("since"),
        )
        .where(windows.c.agent == key.agent, served.is_not(None))
        .group_by(version, windows.c.verifier, windows.c.verifier_version)
        .order_by(windows.c.verifier, "since")
    )
    return [
        Standing(
            version=int(row.version),
            verifier=row.verifier,
            verifier_version=row.verifier_version,
            scores=int(row.scores),
            errors=int(row.errors),
            mean=row.total / int(row.scores) if row.scores > 0 else None,
            since=row.since,
        )
        for row in await connection.execute(query)
    ]


class LastLesson(Struct, frozen=True):
    """What came of the latest call to a strategy's learner."""

    at: datetime
    outcome: str
    proposal: str | None


async def last_lesson(connection: AsyncConnection, key: LineageKey) -> LastLesson | None:
    query = select(schedules.c.last_at, schedules.c.last_outcome, schedules.c.last_proposal)
    rows = await connection.execute(
        query.where(key.matches(schedules), schedules.c.last_outcome.is_not(None))
    )
    return next((LastLesson(*row) for row in rows), None)
