"""Decides when the promoter looks at an agent: after a request, on progress, and at a deadline."""

import asyncio
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from trimtab.bus.tail import tail
from trimtab.promoter.advance import advance_agent, busy_agents
from trimtab.promoter.domain.strategy_state import Trigger
from trimtab.promoter.repository.unit_of_work import UnitOfWork, new_id
from trimtab.schemas.catalog import PROGRESS, Event
from trimtab.schemas.progress import Progress
from trimtab.service.connections import Connections
from trimtab.service.scheduler import ALL_AGENTS, Scheduler

_TICKS_PER_POLL = 10


class Schedule:
    """Advances an agent only when it has something in motion, and there is a reason to.

    Every replica reads all of `progress`, with a consumer of its own. So a flood of it delays no
    command, and a replica that dies takes no experiment's deadline with it.
    """

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._settings = connections.host.settings
        self._scheduler = Scheduler(connections.host, "advance", self._advance)
        self._listener = Scheduler(connections.host, "progress", self._wake_heard)
        self._heard: set[str] = set()

    async def start(self) -> None:
        host, tick = self._connections.host, self._settings.tick_seconds
        host.spawn(tail(self._settings, PROGRESS, self._hear))
        await self.wake()
        host.every(_TICKS_PER_POLL * tick, self._poll)

    async def wake(self, names: Collection[str] | None = None) -> None:
        """Advance these agents soon, or with None all of them. It costs one query."""
        for name in await self._busy(names):
            self._scheduler.wake(name)

    def _hear(self, event: Event) -> None:
        assert isinstance(event, Progress)
        self._heard.add(event.agent)
        self._listener.wake(ALL_AGENTS)

    async def _wake_heard(self, _all: str) -> None:
        """Wake the agents that have had progress since the last call."""
        heard = set(self._heard)
        await self.wake(heard)
        self._heard -= heard

    async def _poll(self) -> None:
        """The safety net for a lost event. It wakes one agent a tick, however many are busy."""
        for name in await self._busy():
            await asyncio.sleep(self._settings.tick_seconds)
            self._scheduler.wake(name)

    async def _busy(self, names: Collection[str] | None = None) -> list[str]:
        async with self._connections.engine.connect() as connection:
            return await busy_agents(connection, names)

    async def _advance(self, name: str) -> datetime | None:
        async with self._connections.relay.transaction() as connection:
            uow = await UnitOfWork.open(connection, Trigger(datetime.now(UTC), new_id), name)
            return await advance_agent(uow, name, timedelta(seconds=self._settings.settle_seconds))
