"""Scores the runs whose fast jobs have come due: feedback has matured, or a run is abandoned."""

import logging
import time
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger.engine import is_transient
from trimtab.runstore import jobs
from trimtab.runstore.jobs import Job
from trimtab.scorer.batch import open_batch
from trimtab.scorer.timers import Timers
from trimtab.service.bisection import apply_what_can_be
from trimtab.service.connections import Connections

log = logging.getLogger(__name__)

_BATCH = 2000


class DueJobs:
    """Works through the due fast jobs of all applied agents.

    An agent whose jobs fail is left out for a while, so that they cannot fill every batch.
    """

    def __init__(self, connections: Connections, timers: Timers) -> None:
        self._connections = connections
        self._timers = timers
        self._left_out_until: dict[str, float] = {}

    async def next_due(self, connection: AsyncConnection) -> datetime | None:
        return await jobs.next_due(connection, self._agents(), slow=False)

    async def run(self) -> bool:
        """Do one batch. Returns whether there may be more."""
        async with self._connections.engine.connect() as connection:
            due = await jobs.due_fast(connection, self._agents(), _BATCH)
        failures = await apply_what_can_be(due, self._score, lambda job: job.agent)
        rest = self._connections.host.settings.stall_seconds
        for agent, error in {failed[0].agent: error for failed, error in failures}.items():
            if is_transient(error):
                raise error
            log.error("Due jobs will be tried again", exc_info=error, extra={"agent": agent})
            self._left_out_until[agent] = time.monotonic() + rest
        return len(due) == _BATCH

    def _agents(self) -> list[str]:
        now, left_out = time.monotonic(), self._left_out_until
        return [name for name in self._connections.definitions() if left_out.get(name, now) <= now]

    async def _score(self, due: list[Job]) -> None:
        async with open_batch(self._connections, self._timers) as batch:
            await batch.revisit(due)
