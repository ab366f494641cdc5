"""Decides when a process reports what it serves and what it has dropped. No I/O."""

from datetime import datetime, timedelta

from msgspec import structs

from trimtab.schemas.instances import HEARTBEAT_SECONDS, InstanceReport, Loaded
from trimtab.sdk._identity import instance
from trimtab.settings import Settings

_HEARTBEAT = timedelta(seconds=HEARTBEAT_SECONDS)
_SHORTEST_GAP = timedelta(seconds=5)


class Reporter:
    """Paces a process's reports on each agent: every 30 s, or as often as 5 s after a change."""

    def __init__(self, settings: Settings, started_at: datetime) -> None:
        self._settings = settings
        self._started_at = started_at
        self._last: dict[str, InstanceReport] = {}

    def due(
        self,
        agent: str,
        loaded: tuple[Loaded, ...],
        reload_seconds: float | None,
        dropped: int,
        now: datetime,
    ) -> InstanceReport | None:
        last = self._last.get(agent)
        # A clock that was set back must not silence the process.
        waited = abs(now - last.at) if last else _HEARTBEAT
        if waited < _SHORTEST_GAP:
            return None
        report = InstanceReport(
            agent=agent,
            instance=instance(),
            started_at=self._started_at,
            at=now,
            environment=self._settings.environment,
            release=self._settings.release or None,
            dropped=dropped,
            reload_seconds=reload_seconds,
            loaded=loaded,
        )
        if not (report.loaded or dropped):
            return None
        if last and waited < _HEARTBEAT and structs.replace(last, at=now) == report:
            return None
        self._last[agent] = report
        return report
