"""Deletes what the learner derived from erased runs."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner import tables
from trimtab.learner.mining import repository as mining
from trimtab.learner.ownership import Ownership
from trimtab.ledger import erasures
from trimtab.llm.tables import LEARNER
from trimtab.scorer.queries import status as scorer
from trimtab.service.connections import Connections
from trimtab.service.scheduler import ALL_AGENTS, Scheduler

_TICKS_PER_POLL = 10


class Eraser:
    """Carries out an erasure once the scorer has, so that its runs cannot be read again."""

    def __init__(self, connections: Connections, ownership: Ownership) -> None:
        self._engine = connections.engine
        self._ownership = ownership
        self._poll = timedelta(seconds=_TICKS_PER_POLL * connections.host.settings.tick_seconds)
        self._scheduler = Scheduler(connections.host, "erasure", self._erase_due)
        self._scheduler.wake(ALL_AGENTS)

    def wake(self, _agent: str) -> None:
        self._scheduler.wake(ALL_AGENTS)

    async def _erase_due(self, _: str) -> datetime:
        """It also polls, slowly: a takeover wakes only the agents that have been applied."""
        table, erased = tables.erasures, []
        unfinished = select(table.c.id, table.c.agent).where(table.c.done_at.is_(None))
        async with self._engine.begin() as connection:
            rows = await connection.execute(unfinished.order_by(table.c.id).with_for_update())
            for erasure_id, agent in rows.all():
                if self._ownership.owns(agent) and await scorer.has_erased(connection, erasure_id):
                    await _erase(connection, agent)
                    await erasures.finish(connection, table, erasure_id)
                    erased.append(agent)
        for agent in erased:
            self._ownership.wake(agent)  # Mining starts again from the first run.
        return datetime.now(UTC) + self._poll


async def _erase(connection: AsyncConnection, agent: str) -> None:
    """Delete all that could hold a run's content, since none of it says which run it came from."""
    await connection.execute(delete(LEARNER.replies))
    await connection.execute(delete(tables.failure_groups).filter_by(agent=agent))
    await mining.reset(connection, agent)
    await connection.execute(
        update(tables.schedules).filter_by(agent=agent).values(last_outcome=None)
    )
