"""Counts an analyst's failure groups again when new scores arrive, and stores them."""

import asyncio
import logging
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import exists, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncEngine

from trimtab.learner.failures import counts, similarity
from trimtab.learner.failures.grouper import Grouper
from trimtab.learner.lessons.run_source import LedgerRuns
from trimtab.learner.queries import failures
from trimtab.learner.tables import erasures, failure_groups
from trimtab.promoter.queries import tenants
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import SHARED
from trimtab.schemas.scores import ScoreBatch
from trimtab.service.connections import Connections

log = logging.getLogger(__name__)

_SAMPLE_RUNS = 1000
_SHARE_OF_TIME = 0.05
_LONGEST_PAUSE_SECONDS = 15


async def recount(engine: AsyncEngine, definition: Definition, key: LineageKey) -> Grouper:
    """Store the groups of the newest runs. Returns a grouper that knows them."""
    async with engine.connect() as connection:
        began = await connection.scalar(select(func.now()))
        stored = await failures.groups(connection, key)
        sources = await tenants.sources(connection, definition, key)
    observed = await LedgerRuns(engine, definition, sources).to_count(_SAMPLE_RUNS)
    grouper = Grouper(definition, similarity.similarities, [group.fault for group in stored])
    now = datetime.now(UTC)
    groups = await asyncio.to_thread(counts.count, key, grouper, observed, stored, now)
    async with engine.begin() as connection:
        # A group may quote a run, which an erasure may have covered since it was read.
        since = erasures.c.done_at.is_(None) | (erasures.c.done_at >= began)
        if not await connection.scalar(
            select(exists().where(erasures.c.agent == key.agent, since))
        ):
            row = insert(failure_groups).values(**key._asdict(), groups=groups)
            await connection.execute(
                row.on_conflict_do_update(index_elements=key._fields, set_={"groups": groups})
            )
    return Grouper(definition, similarity.similarities, [group.fault for group in groups])


class Recounts:
    """Takes the agents in turn, a tenant at a time, and pauses so as to leave time for scores.

    What waits is kept in memory: after a restart, the next score or lesson asks again.
    """

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._waiting: dict[str, set[str]] = {}
        self._woken = asyncio.Event()

    def ask(self, batches: Iterable[ScoreBatch]) -> None:
        for batch in batches:
            definition = self._definition(batch.agent)
            if definition and failures.grouped_strategies(definition):
                apart = definition.tenancy != "shared"
                if scored := {s.tenant if apart else SHARED for s in batch.scores if s.live}:
                    self._waiting.setdefault(batch.agent, set()).update(scored)
                    self._woken.set()

    async def run(self) -> None:
        while await self._woken.wait():
            agent = next(iter(self._waiting))
            waiting = self._waiting.pop(agent)
            tenant = waiting.pop()
            if waiting:
                self._waiting[agent] = waiting
            elif not self._waiting:
                self._woken.clear()
            began = time.process_time()
            try:
                await self._recount(agent, tenant)
            except Exception:
                log.exception("The failures of %s could not be counted", agent)
            spent = time.process_time() - began
            await asyncio.sleep(min(spent / _SHARE_OF_TIME, _LONGEST_PAUSE_SECONDS))

    async def _recount(self, agent: str, tenant: str) -> None:
        engine, definition = self._connections.engine, self._definition(agent)
        if definition is None:
            return
        for strategy in failures.grouped_strategies(definition):
            key = LineageKey(agent, strategy, tenant)
            if definition.tenancy == "overrides":
                async with engine.connect() as connection:
                    own = tenant in await tenants.overriding(connection, agent, strategy)
                key = key if own else key._replace(tenant=SHARED)
            await recount(engine, definition, key)

    def _definition(self, agent: str) -> Definition | None:
        record = self._connections.agents.records.get(agent)
        return record.definition if record else None
