"""Runs the scorer's deferred work when it is due, and at no other time."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import Literal

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.runstore.runs import watermark
from trimtab.service.connections import Connections
from trimtab.service.scheduler import Scheduler

Work = Literal["fast jobs", "slow jobs", "spans", "erasures", "spending"]

_TICKS_PER_POLL = 10
_EVERY_AGENT = "*"


class Timers:
    """One timer for each kind of work, which serves all agents in batches.

    The transaction that stores work wakes its timer, which then sleeps until the first deadline.
    A slow poll finds what only another process knew of, such as a dead replica's deadlines.
    """

    def __init__(self, connections: Connections) -> None:
        self._host, self._engine = connections.host, connections.engine
        self._tick = timedelta(seconds=self._host.settings.tick_seconds)
        self._schedulers: dict[Work, Scheduler] = {}
        self._host.every(_TICKS_PER_POLL * self._tick.total_seconds(), self._poll)

    def add(
        self,
        work: Work,
        run: Callable[[], Awaitable[bool | None]],
        next_due: Callable[[AsyncConnection], Awaitable[datetime | None]] | None = None,
    ) -> None:
        """Call `run` once the watermark has passed `next_due`, or with none, after each wake.

        `run` does one batch, and returns True to be called again at once.
        """

        async def run_if_due(_: str) -> datetime | None:
            due_at, is_due = None, True
            if next_due:
                async with self._engine.connect() as connection:
                    due_at = await next_due(connection)
                    is_due = due_at is not None and due_at <= await watermark(connection)
            if is_due and await run():
                return datetime.now(UTC)
            # The watermark trails the clock, and moves once a tick.
            return due_at and max(due_at, datetime.now(UTC) + self._tick)

        self._schedulers[work] = Scheduler(self._host, work, run_if_due)
        self.wake(work)

    def wake(self, *works: Work) -> None:
        for work in works:
            self._schedulers[work].wake(_EVERY_AGENT)

    async def _poll(self) -> None:
        self.wake(*self._schedulers)
