"""Keeps an agent's events in memory."""

import dataclasses
from datetime import UTC, datetime
from typing import Any, Self

from trimtab.bus.codec import decode, encode
from trimtab.schemas.catalog import TOPICS, Event
from trimtab.schemas.hashing import digest
from trimtab.schemas.runs import Feedback, Run, Step, Trace
from trimtab.schemas.versions import Content, Serving
from trimtab.sdk import Agent
from trimtab.sdk._cache import Known
from trimtab.sdk._sink import OpenRun
from trimtab.sdk._snapshot import VersionSnapshot, learn


class _MemorySink:
    """An `EventSink` that keeps each event as a reader on Kafka would get it."""

    dropped = 0

    def __init__(self) -> None:
        self.events: list[Event] = []

    def send(self, event: Event) -> None:
        message = encode(event)
        topic = next(topic for topic in TOPICS if topic.name == message.topic)
        self.events.append(decode(topic, message.headers("/trimtab/testing"), message.value))

    def flush(self, timeout: float) -> bool:
        return True

    def track(self, run: OpenRun) -> None:
        """Do nothing: only finished runs are recorded, however long a test takes."""

    def untrack(self, run: OpenRun) -> None:
        pass


class Recorder:
    """Inside its `with` block, the agent serves its file's content and publishes nothing.

    Versions in a cache or on Kafka are ignored, so a test gives the same result anywhere.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._sink = _MemorySink()
        self._known = Known()
        self._epoch = 0

    def __enter__(self) -> Self:
        agent = self._agent
        self._saved = agent._runtime, agent._fixed_snapshot
        agent._runtime = dataclasses.replace(agent._runtime, sink=self._sink)
        agent._fixed_snapshot = VersionSnapshot(agent.definition, self._known, {})
        return self

    def __exit__(self, *_: object) -> None:
        self._agent._runtime, self._agent._fixed_snapshot = self._saved

    @property
    def runs(self) -> list[Run]:
        """The finished runs, in the order in which they ended."""
        return [event for event in self._sink.events if isinstance(event, Run)]

    @property
    def feedback(self) -> list[Feedback]:
        return [event for event in self._sink.events if isinstance(event, Feedback)]

    def steps(self, run_id: str) -> list[Step]:
        """A run's steps, in the order in which they started."""
        traces = (e for e in self._sink.events if isinstance(e, Trace) and e.run_id == run_id)
        return sorted((step for trace in traces for step in trace.steps), key=lambda s: int(s.id))

    def activate(self, strategy: str, content: Any, *, tenant: str = "") -> None:
        """Serve other content to the runs that start from now on, as a promotion would.

        Raises ValueError if the agent could not use it.
        """
        definition = self._agent.definition
        self._epoch += 1
        active = Content(version=self._epoch + 1, hash=digest(content), value=content)
        self._agent._snapshot.prepare(strategy, active)
        record = Serving(
            agent=definition.agent,
            strategy=strategy,
            tenant=tenant,
            kind=definition.strategy(strategy).kind,
            generation=1,
            epoch=self._epoch,
            at=datetime.now(UTC),
            active=active,
        )
        self._known = learn(self._known, [record], complete=False)
        self._agent._fixed_snapshot = VersionSnapshot(definition, self._known, {})
