"""Queues the lessons that are due, and bounds how many of one agent's run at once."""

import contextlib
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from trimtab.learner.lessons import schedules
from trimtab.learner.lessons.schedules import Claim
from trimtab.learner.ownership import Ownership
from trimtab.runstore.runs import NEVER
from trimtab.schemas.definition import Definition
from trimtab.service.connections import Connections
from trimtab.service.scheduler import ALL_AGENTS, Scheduler

log = logging.getLogger(__name__)

LESSONS_PER_AGENT = 4
_REST_PER_SECOND = 9
_LONGEST_REST = timedelta(seconds=15)

RunLesson = Callable[[Claim, Definition], Awaitable[None]]


class LessonQueue:
    """Each agent has its own queue and workers, so its tenants delay only each other.

    A lesson is leased only as it starts, so a restart or a rebalance loses none. One that is
    running when its agent moves to another replica keeps its lease, and finishes here.
    """

    def __init__(self, connections: Connections, ownership: Ownership, run: RunLesson) -> None:
        self._connections = connections
        self._ownership = ownership
        self._run = run
        self._deadlines: dict[str, datetime] = {}
        self._waiting = defaultdict[str, deque[Claim]](deque)
        self._workers = Counter[str]()
        self._rest_until = NEVER
        self._scheduler = Scheduler(connections.host, "lessons", self._fill)

    def wake(self, agent: str) -> None:
        self._deadlines[agent] = NEVER
        self._scheduler.wake(ALL_AGENTS)

    async def _fill(self, _: str) -> datetime | None:
        """Check all woken agents together, and for at most a tenth of the time."""
        if (now := datetime.now(UTC)) < self._rest_until:
            return self._rest_until
        woken = [agent for agent, deadline in self._deadlines.items() if deadline <= now]
        for agent in woken:
            del self._deadlines[agent]
        try:
            await self._queue_due(woken, now)
        except Exception:
            self._deadlines |= dict.fromkeys(woken, NEVER)
            raise
        ended = datetime.now(UTC)
        self._rest_until = ended + min(_REST_PER_SECOND * (ended - now), _LONGEST_REST)
        return min(self._deadlines.values(), default=None)

    async def _queue_due(self, agents: list[str], now: datetime) -> None:
        """An agent that has lessons waiting is left out: its workers wake it when they end."""
        idle = (self._ownership.definition(agent) for agent in agents if not self._waiting[agent])
        if not (definitions := {each.agent: each for each in idle if each}):
            return
        async with self._connections.engine.begin() as connection:
            claims, deadlines = await schedules.due_lessons(connection, definitions, now)
        self._deadlines = deadlines | self._deadlines  # A wake that came meanwhile stands.
        for claim in claims:
            self._waiting[agent := claim.key.agent].append(claim)
            if self._workers[agent] < LESSONS_PER_AGENT:
                self._workers[agent] += 1
                self._connections.host.spawn(self._work(agent))

    async def _work(self, agent: str) -> None:
        waiting = self._waiting[agent]
        try:
            while waiting:
                await self._lease_and_run(waiting.popleft())
        except Exception:
            log.exception("The lessons of %s will be queued again", agent)
            waiting.clear()
        finally:
            self._workers[agent] -= 1
        with contextlib.suppress(Exception):  # A new owner also looks when the lease runs out.
            await self._ownership.notify([agent])

    async def _lease_and_run(self, claim: Claim) -> None:
        """The agent's file or its owner may have changed while the lesson waited."""
        definition, strategy = self._ownership.definition(claim.key.agent), claim.key.strategy
        if not (definition and strategy in definition.strategies and definition.learner(strategy)):
            return
        async with self._connections.engine.begin() as connection:
            leased = await schedules.lease(connection, claim, datetime.now(UTC))
        if leased:
            await self._run(claim, definition)
