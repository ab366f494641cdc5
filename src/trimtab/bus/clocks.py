"""Corrects events from a producer whose clock is ahead."""

from datetime import UTC, datetime, timedelta

from msgspec import structs

from trimtab.schemas.catalog import Event
from trimtab.schemas.instances import InstanceReport
from trimtab.schemas.runs import Feedback, Run

_TOLERANCE_SECONDS = 60


def not_after(event: Event, appended_ms: float) -> Event:
    """The event, moved back if it claims to be from well after Kafka received it.

    A time in the future would outrank, and outlive, all that really comes later. Kafka's time is
    the same at every delivery, so the result is too. An early time stays: it may be a late event.
    """
    if isinstance(event, Run):
        last = max(event.started_at, event.ended_at or event.started_at)
        if at := _corrected(last, appended_ms):
            took = min(last - event.started_at, timedelta(milliseconds=appended_ms))
            return structs.replace(event, started_at=at - took, ended_at=event.ended_at and at)
    elif isinstance(event, Feedback | InstanceReport) and (at := _corrected(event.at, appended_ms)):
        return structs.replace(event, at=at)
    return event


def _corrected(claimed: datetime, appended_ms: float) -> datetime | None:
    appended = appended_ms / 1000
    ahead = 0 < appended < claimed.timestamp() - _TOLERANCE_SECONDS
    return datetime.fromtimestamp(appended, UTC) if ahead else None
