"""Runs a service's work for one agent at a time, when an event or a deadline calls for it."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from trimtab.bus.backoff import delays
from trimtab.ledger.engine import is_transient
from trimtab.service.host import Host

log = logging.getLogger(__name__)

Work = Callable[[str], Awaitable[datetime | None]]
"""Does what is due for an agent. Returns its next deadline, or None if only an event can help."""

ALL_AGENTS = "*"
"""Stands for the agent, in work that covers several at once."""

_LONGEST_RETRY_SECONDS = 5


class Scheduler:
    """Calls `work` for an agent after `wake`, and again at the deadline that `work` returns.

    An agent's calls never overlap, and a wake during one causes another. Wakes are merged, so
    that they cause at most one call a tick. A failure is retried, and delays no other agent. An
    agent with no deadline costs nothing. Deadlines live in memory: wake every agent that may
    have one when the service starts.
    """

    def __init__(self, host: Host, name: str, work: Work, *, at_once: int = 4) -> None:
        self._host = host
        self._name = name
        self._work = work
        self._slots = asyncio.Semaphore(at_once)
        self._woken: dict[str, asyncio.Event] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def wake(self, agent: str) -> None:
        if agent not in self._tasks:
            self._woken[agent] = asyncio.Event()
            self._tasks[agent] = self._host.spawn(self._serve(agent, self._woken[agent]))
        self._woken[agent].set()

    def cancel(self, agent: str) -> None:
        """Stop the agent's running call, and drop its deadline."""
        if task := self._tasks.pop(agent, None):
            del self._woken[agent]
            task.cancel()

    async def _serve(self, agent: str, woken: asyncio.Event) -> None:
        tick = self._host.settings.tick_seconds
        while True:
            woken.clear()
            deadline = await self._call_until_it_succeeds(agent)
            await asyncio.sleep(min(tick, _seconds_until(deadline)) if deadline else tick)
            if deadline is None and not woken.is_set():
                del self._tasks[agent], self._woken[agent]
                return
            timer = asyncio.get_running_loop().call_later(_seconds_until(deadline), woken.set)
            try:
                await woken.wait()
            finally:
                timer.cancel()

    async def _call_until_it_succeeds(self, agent: str) -> datetime | None:
        """Call the work, with retries. From its first failure on, it counts as stalled."""
        waits = delays(first=self._host.settings.tick_seconds, longest=_LONGEST_RETRY_SECONDS)
        with contextlib.ExitStack() as failing:
            failed = False
            while True:
                try:
                    async with self._slots:
                        return await self._work(agent)
                except Exception as error:
                    level = logging.WARNING if is_transient(error) else logging.ERROR
                    message = "%s failed, and will be tried again"
                    log.log(level, message, self._name, exc_info=error, extra={"agent": agent})
                if not failed:
                    failed = True
                    failing.enter_context(self._host.stalls.on_job(self._name))
                await asyncio.sleep(next(waits))


def _seconds_until(deadline: datetime | None) -> float:
    return max(0, (deadline - datetime.now(UTC)).total_seconds()) if deadline else 0
