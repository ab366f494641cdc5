"""Scores the runs whose fast jobs have come due: feedback has matured, or a run is abandoned."""

import logging
import time
from datetime import UTC, datetime

from trimtab.ledger.engine import is_transient
from trimtab.runstore.runs import RunKey
from trimtab.scorer.ingest.batch import Batch
from trimtab.scorer.outbox import announce
from trimtab.scorer.scoring import jobs
from trimtab.service.bisection import apply_what_can_be
from trimtab.service.connections import Connections

log = logging.getLogger(__name__)

_BATCH = 2000


class DueJobs:
    """An agent whose jobs fail is left out for a while, so that they cannot fill every batch."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._left_out_until: dict[str, float] = {}

    async def run(self) -> bool:
        """One batch. Returns whether there may be more."""
        now, left_out = time.monotonic(), self._left_out_until
        agents = [
            name for name in self._connections.definitions() if left_out.get(name, now) <= now
        ]
        async with self._connections.engine.connect() as connection:
            due = await jobs.due_fast(connection, agents, datetime.now(UTC), _BATCH)
        failures = await apply_what_can_be(due, self._score, lambda job: job[0].agent)
        for agent, error in {failed[0][0].agent: error for failed, error in failures}.items():
            if is_transient(error):
                raise error
            log.error("Due jobs will be tried again", exc_info=error, extra={"agent": agent})
            left_out[agent] = time.monotonic() + self._connections.host.settings.stall_seconds
        return len(due) == _BATCH

    async def _score(self, due: list[tuple[RunKey, str]]) -> None:
        definitions = self._connections.definitions()
        async with self._connections.relay.transaction() as connection:
            batch = Batch(connection, definitions, datetime.now(UTC))
            await batch.revisit(due)
            await announce(connection, batch.changed_agents, batch.counts.scores)
        batch.counts.count(definitions)
