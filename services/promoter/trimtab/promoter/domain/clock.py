"""The time as one transaction sees it, and the deadline at which to look again."""

from dataclasses import dataclass
from datetime import datetime, timedelta

# The watermark trails the wall clock, and no event says that it has moved.
_WATERMARK_RETRY = timedelta(seconds=1)


@dataclass
class Clock:
    """Answers whether a time has been reached, and keeps the earliest one that has not.

    Every event that was published before `watermark` is stored. Whatever waits for time asks
    through `reached`, so with the same stored runs no decision can differ before `deadline`.
    """

    now: datetime
    watermark: datetime
    deadline: datetime | None = None

    def reached(self, time: datetime) -> bool:
        """Whether the watermark has reached this time. If not, it becomes a deadline."""
        if time > self.watermark:
            self.wake_at(max(time, self.now + _WATERMARK_RETRY))
        return time <= self.watermark

    def wake_at(self, time: datetime) -> None:
        self.deadline = min(time, self.deadline or time)
