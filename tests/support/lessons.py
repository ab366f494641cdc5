"""Lessons of the real types, over runs that a test supplies."""

from dataclasses import dataclass
from datetime import UTC, datetime

from trimtab.plugins import Lesson, Observation
from trimtab.schemas.versions import Version


@dataclass
class GivenRuns:
    """A `RunSource`. It takes the same arguments, and filters by none but the limit."""

    observations: list[Observation]

    async def recent(self, limit, *, since=None, scored=None, steps=False, content=True):
        return self.observations[:limit]


def lesson_on(definition, observations, *, active=None, settings=None):
    """For the agent's only strategy. By default its declared content is active."""
    [(name, strategy)] = definition.strategies.items()
    version = Version(
        agent=definition.agent,
        strategy=name,
        kind=strategy.kind,
        number=1,
        parent=None,
        hash="",
        content=active or strategy.content,
        author="file",
        summary="",
        reason="",
        status="active",
        created_at=datetime.now(UTC),
    )
    runs = GivenRuns(list(observations))
    return Lesson(id="l", definition=definition, active=version, runs=runs, settings=settings or {})
