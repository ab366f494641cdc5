"""Queues the lessons that are due, and bounds how many of one agent's are given at once."""

import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from trimtab.learner.lessons import schedules
from trimtab.learner.lessons.schedules import Claim
from trimtab.schemas.definition import Definition
from trimtab.service.connections import Connections

log = logging.getLogger(__name__)

LESSONS_PER_AGENT = 4
_REST_PER_SECOND = 9

Give = Callable[[Claim, Definition], Awaitable[None]]


class LessonQueue:
    """Each agent has its own queue and workers, so its tenants delay only each other.

    A lesson is leased when its turn comes. The queue is therefore only a reading of the ledger:
    replicas share its lessons, and a restart loses none.
    """

    def __init__(self, connections: Connections, give: Give) -> None:
        self._connections = connections
        self._give = give
        self._waiting = defaultdict[str, deque[Claim]](deque)
        self._workers = Counter[str]()
        self._rest_until = 0.0

    async def fill(self) -> None:
        """Queue the due lessons of agents with none waiting. It rests nine tenths of the time."""
        if (started := time.monotonic()) < self._rest_until:
            return
        definitions = self._connections.definitions()
        ready = {name: each for name, each in definitions.items() if not self._waiting[name]}
        async with self._connections.engine.begin() as connection:
            claims = await schedules.due_lessons(connection, ready, datetime.now(UTC))
        for claim in claims:
            self._waiting[agent := claim.key.agent].append(claim)
            if self._workers[agent] < LESSONS_PER_AGENT:
                self._workers[agent] += 1
                self._connections.host.spawn(self._work(agent))
        self._rest_until = time.monotonic() + _REST_PER_SECOND * (time.monotonic() - started)

    async def _work(self, agent: str) -> None:
        waiting = self._waiting[agent]
        try:
            while waiting:
                await self._take(waiting.popleft())
        except Exception:
            log.exception("The lessons of %s will be queued again", agent)
            waiting.clear()
        finally:
            self._workers[agent] -= 1

    async def _take(self, claim: Claim) -> None:
        """By the agent's file as it is now, which may have changed while the lesson waited."""
        record = self._connections.agents.records.get(claim.key.agent)
        definition = record.definition if record else None
        strategy = claim.key.strategy
        if not (definition and strategy in definition.strategies and definition.learner(strategy)):
            return
        async with self._connections.engine.begin() as connection:
            leased = await schedules.lease(connection, claim, datetime.now(UTC))
        if leased:
            await self._give(claim, definition)
