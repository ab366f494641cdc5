"""When to look at the run store's watermark again. No event says that it has moved."""

from datetime import datetime, timedelta

_MOST_TICKS_LATE = 10


def expected_to_pass(
    time: datetime, watermark: datetime, now: datetime, tick_seconds: float
) -> datetime:
    """When the watermark should have passed `time`, going by how far it trails the clock now."""
    tick = timedelta(seconds=tick_seconds)
    return max(time, now) + min(max(now - watermark, tick), _MOST_TICKS_LATE * tick)
