"""Looks for an agent's drift when its scores arrive, and when its next window closes."""

from datetime import UTC, datetime, timedelta

from trimtab.learner.drift import detection
from trimtab.learner.ownership import Ownership
from trimtab.learner.watermark import expected_to_pass
from trimtab.runstore import runs
from trimtab.service.connections import Connections
from trimtab.service.scheduler import Scheduler

_LOOKS_PER_WINDOW = 6  # However often scores arrive. Only a closed window can show a drift.


class DriftMonitor:
    """Schedules drift detection for the agents that this replica owns."""

    def __init__(self, connections: Connections, ownership: Ownership) -> None:
        self._connections = connections
        self._ownership = ownership
        self._settings = settings = connections.host.settings
        self._width = timedelta(seconds=settings.window_seconds)
        self._settle = timedelta(seconds=settings.settle_seconds)
        self._caught_up_at = runs.NEVER
        self._next_look: dict[str, datetime] = {}
        self._scheduler = Scheduler(connections.host, "drift", self._look)
        self.wake = self._scheduler.wake

    def wait_for_backlog(self) -> None:
        """Pause for `settle_seconds`, since the windows may lack scores that Kafka still holds."""
        self._caught_up_at = datetime.now(UTC) + self._settle

    async def _look(self, agent: str) -> datetime | None:
        if (definition := self._ownership.definition(agent)) is None:
            return None
        now, delay = datetime.now(UTC), self._width + self._settle
        if now < (earliest := max(self._caught_up_at, self._next_look.get(agent, now))):
            return earliest
        async with self._connections.relay.transaction() as connection:
            watermark = await runs.watermark(connection)
            found = await detection.detect(
                connection, definition, width=self._width, closed_by=watermark - delay, now=now
            )
        self._next_look[agent] = now + self._width / _LOOKS_PER_WINDOW
        if found.advanced:
            self._ownership.wake(agent)  # More windows may be closed, and a drift asks for lessons.
        if found.next_window is None:
            return None
        closes = found.next_window + delay
        return expected_to_pass(closes, watermark, now, self._settings.tick_seconds)
