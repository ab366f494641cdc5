"""The runs that a learner is allowed to read."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.ext.asyncio import AsyncEngine

from trimtab.plugins import Observation
from trimtab.promoter.queries.tenants import Sources
from trimtab.runstore import kept_runs
from trimtab.runstore import runs as stored
from trimtab.runstore.tables import runs, scores
from trimtab.schemas.definition import Definition
from trimtab.schemas.quantities import fraction


def readable(
    definition: Definition, sources: Sources, *, content: bool = True
) -> list[ColumnElement[bool]]:
    """Conditions on `runs` that leave out evaluation runs, reserved units and kept runs."""
    return [
        runs.c.agent == definition.agent,
        runs.c.live,
        runs.c.status != "running",
        kept_runs.not_kept(),
        runs.c.reserve_draw >= fraction(definition.evaluation.reserve),
        sources.condition,
        *([runs.c.has_content] if content else []),
    ]


@dataclass(frozen=True)
class LedgerRuns:
    """A `RunSource` on the ledger."""

    engine: AsyncEngine
    definition: Definition
    sources: Sources

    async def recent(
        self,
        limit: int,
        *,
        since: datetime | None = None,
        scored: Literal["well", "badly"] | None = None,
        steps: bool = False,
        content: bool = True,
    ) -> list[Observation]:
        query = select(runs.c.record).where(
            *readable(self.definition, self.sources, content=content)
        )
        if since:
            query = query.where(runs.c.started_at >= since)
        if scored:
            query = query.where(self._scored(well=scored == "well"))
        async with self.engine.begin() as connection:
            await kept_runs.exclude_others(connection, self.definition.agent)
            found = await connection.scalars(query.order_by(runs.c.started_at.desc()).limit(limit))
            observed = await stored.observe(connection, found.all(), steps=steps)
            await kept_runs.note_read(connection, (seen.run for seen in observed))
        return [seen.with_answer(self.definition) for seen in observed]

    async def to_count(self, limit: int) -> list[Observation]:
        """The newest runs, the worse ones with their steps. Counted runs may still become cases."""
        worse = self._scored(well=False).label("worse")
        query = select(runs.c.record, worse).where(*readable(self.definition, self.sources))
        async with self.engine.connect() as connection:
            rows = await connection.execute(query.order_by(runs.c.started_at.desc()).limit(limit))
            found = rows.tuples().all()
            observed = [
                *await stored.observe(connection, [run for run, bad in found if bad], steps=True),
                *await stored.observe(connection, [run for run, bad in found if not bad]),
            ]
        observed.sort(key=lambda seen: seen.run.started_at, reverse=True)
        return [seen.with_answer(self.definition) for seen in observed]

    def _scored(self, *, well: bool) -> ColumnElement[Any]:
        assert self.definition.objective is not None
        name = self.definition.objective.optimize_for
        verifier = self.definition.verifiers[name]
        middle, value = sum(verifier.bounds) / 2, scores.c.value
        better = value > middle if verifier.better == "higher" else value < middle
        in_half = exists().where(
            scores.c.run_id == runs.c.id,
            scores.c.agent == runs.c.agent,
            scores.c.verifier == name,
            scores.c.verifier_version == verifier.fingerprint,
            better if well else ~better,
        )
        succeeded = runs.c.status == "succeeded"
        return succeeded & in_half if well else ~succeeded | in_half
