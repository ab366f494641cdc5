"""The runs that a learner is allowed to read."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy.ext.asyncio import AsyncEngine

from trimtab.plugins import Observation
from trimtab.runstore import kept_runs, samples
from trimtab.runstore import runs as stored
from trimtab.runstore.samples import Sources
from trimtab.schemas.definition import Definition


@dataclass(frozen=True)
class LedgerRuns:
    """A `RunSource` on the run store. A run that it gives can no longer become a case."""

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
        async with self.engine.begin() as connection:
            await kept_runs.exclude_others(connection, self.definition.agent)
            found = await samples.newest(
                connection,
                self.definition,
                self.sources,
                limit,
                since=since,
                scored=scored,
                content=content,
            )
            observed = await stored.observe(connection, found, steps=steps)
            await kept_runs.note_read(connection, (seen.run for seen in observed))
        return [seen.with_answer(self.definition) for seen in observed]

    async def to_count(self, limit: int) -> list[Observation]:
        """The newest runs, the worse ones with steps. Unlike `recent`, it marks none as read."""
        async with self.engine.connect() as connection:
            found = await samples.newest_marked(connection, self.definition, self.sources, limit)
            observed = [
                *await stored.observe(connection, [run for run, bad in found if bad], steps=True),
                *await stored.observe(connection, [run for run, bad in found if not bad]),
            ]
        observed.sort(key=lambda seen: seen.run.started_at, reverse=True)
        return [seen.with_answer(self.definition) for seen in observed]
