"""Feeds closed windows to each series' drift detector."""

import uuid
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from msgspec import structs
from sqlalchemy import ColumnElement, Row, Table, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.evidence import drift as detection
from trimtab.evidence.measure import Measure
from trimtab.learner.drift import causes
from trimtab.learner.drift.mix_samples import MixSamples
from trimtab.learner.lessons import schedules
from trimtab.learner.tables import SERIES, outbox, series, windows
from trimtab.ledger import mailbox
from trimtab.ledger.locks import lock, try_lock
from trimtab.promoter.queries import agents
from trimtab.runstore.samples import Series
from trimtab.schemas.definition import Definition
from trimtab.schemas.proposals import Drift
from trimtab.schemas.quantities import duration, fraction
from trimtab.schemas.runs import version_key

_WINDOWS_PER_READ = 5000


async def detect(
    connection: AsyncConnection,
    definitions: Mapping[str, Definition],
    *,
    width: timedelta,
    closed_by: datetime,
    now: datetime,
) -> None:
    """Read each series' new windows that started by `closed_by`, less the time to mature.

    Windows are read once and in order, so early feedback and late absences are seen together.
    """
    if not await try_lock(connection, "drift"):
        return
    unread = series.c.read_through.is_(None) | (series.c.read_through < series.c.latest)
    query = select(series).where(
        series.c.agent.in_(definitions), unread | series.c.drift.is_not(None)
    )
    # Windowing locks these rows too, so they are written last, and held only for a moment.
    changes = []
    for row in (await connection.execute(query)).all():
        if change := await _advance(connection, definitions[row.agent], row, width, closed_by, now):
            changes.append((row, change))
    for row, change in changes:
        await connection.execute(update(series).where(*_same_series(series, row)).values(change))


async def accept(connection: AsyncConnection, drift: Drift) -> None:
    """Let the series of this drift learn a new baseline."""
    await lock(connection, "drift")
    query = select(series).where(series.c.agent == drift.agent, series.c.drift.is_not(None))
    for row in (await connection.execute(query)).all():
        if row.drift.id == drift.id:
            fresh = {"detector": detection.accept(row.detector), "drift": None}
            await connection.execute(update(series).where(*_same_series(series, row)).values(fresh))


async def _advance(
    connection: AsyncConnection,
    definition: Definition,
    row: Row[Any],
    width: timedelta,
    closed_by: datetime,
    now: datetime,
) -> dict[str, Any]:
    """The changes to the series' row. A drift that starts or ends is queued for the promoter."""
    verifier = definition.verifiers.get(row.verifier)
    outdated = verifier is None or verifier.fingerprint != row.verifier_version
    if row.drift and (outdated or await _replaced(connection, row)):
        await mailbox.enqueue(connection, outbox, [structs.replace(row.drift, ended_at=now)])
        return {"drift": None, "detector": None, "read_through": row.latest}
    if verifier is None or outdated:
        return {"read_through": row.latest}

    measure = Measure(
        row.verifier, verifier.better, *verifier.bounds, margin=fraction(verifier.margin)
    )
    closed = await _closed_windows(connection, row, closed_by - duration(verifier.matures))
    if not closed:
        return {}
    key = Series(row.agent, row.verifier, row.verifier_version, row.tenant, row.versions)
    detector, drift = row.detector or await _first_detector(connection, row), row.drift
    samples = MixSamples(connection, key)
    for window in closed:
        sums = {"count": max(0, window.scores), "total": window.total, "squares": window.squares}
        previous, at = detector, window.start
        detector = unreviewed = detection.observe(previous, measure, at=at, **sums)
        if review := detection.due_review(previous, detector, at):
            before, recent = await samples.before(review), await samples.recent(review, at + width)
            detector, shift = detection.review(
                previous, detector, measure, at=at, before=before, recent=recent
            )
            if shift:
                report = structs.replace(_drift(row, unreviewed, now), mix=shift, ended_at=now)
                await mailbox.enqueue(connection, outbox, [report])
        if drift and not detector.drifting:
            await mailbox.enqueue(connection, outbox, [structs.replace(drift, ended_at=now)])
            drift = None
        elif detector.drifting and not drift:
            drift = await causes.explain(connection, measure, key, _drift(row, detector, now))
            await mailbox.enqueue(connection, outbox, [drift])
            if row.verifier in definition.gated_verifiers:
                keys = await schedules.learnable(connection, definition)
                concerned = [key for key in keys if key.tenant == row.tenant]
                await schedules.request(connection, concerned, now)
    return {"detector": detector, "drift": drift, "read_through": closed[-1].start}


async def _first_detector(connection: AsyncConnection, row: Row[Any]) -> detection.Detector:
    """The traffic's cycle outlasts a change of version, so it comes from the last main series."""
    alike = (series.c[name] == getattr(row, name) for name in SERIES if name != "lineup")
    query = (
        select(series.c.detector)
        .where(*alike, series.c.detector.is_not(None))
        .order_by(func.date_trunc("day", series.c.latest).desc(), series.c.scores.desc())
    )
    earlier = await connection.scalar(query.limit(1))
    return detection.successor(earlier) if earlier else detection.Detector()


async def _closed_windows(
    connection: AsyncConnection, row: Row[Any], closed_by: datetime
) -> list[Row[Any]]:
    query = select(windows).where(*_same_series(windows, row), windows.c.start <= closed_by)
    if row.read_through:
        query = query.where(windows.c.start > row.read_through)
    return list(await connection.execute(query.order_by(windows.c.start).limit(_WINDOWS_PER_READ)))


async def _replaced(connection: AsyncConnection, row: Row[Any]) -> bool:
    """Whether one of the series' versions has stopped serving, so that it can never recover."""
    for lineage in await agents.lineages(connection, row.agent):
        served = row.versions.get(version_key(lineage.strategy, lineage.tenant))
        other = lineage.experiment and lineage.experiment.other
        if served not in (None, 0, lineage.active, other):
            return True
    return False


def _drift(row: Row[Any], detector: detection.Detector, now: datetime) -> Drift:
    onset, before, after = detector.fall()
    return Drift(
        id=uuid.uuid4().hex,
        agent=row.agent,
        tenant=row.tenant,
        verifier=row.verifier,
        versions=row.versions,
        before=before,
        after=after,
        onset=onset,
        detected_at=now,
    )


def _same_series(table: Table, row: Row[Any]) -> list[ColumnElement[bool]]:
    return [table.c[name] == getattr(row, name) for name in SERIES]
