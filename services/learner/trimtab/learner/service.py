"""Wires the learner together, as a Faust app."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, cast

import faust
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.bus.dead_letters import Record
from trimtab.learner import retention, snapshots, tables
from trimtab.learner.batches import in_lists
from trimtab.learner.credentials import broker_credentials
from trimtab.learner.drift import detection
from trimtab.learner.failures.recounts import Recounts
from trimtab.learner.lessons import schedules
from trimtab.learner.lessons.queue import LessonQueue
from trimtab.learner.lessons.runner import Lessons
from trimtab.learner.mining.miner import Miner
from trimtab.learner.tables import inbox, outbox
from trimtab.learner.windows import repository
from trimtab.ledger import erasures, mailbox
from trimtab.llm import LedgerAccount, Models, Providers
from trimtab.llm.tables import LEARNER
from trimtab.promoter.queries import agents
from trimtab.runstore import runs as stored
from trimtab.schemas.catalog import DECISIONS, SCORES, Event, Topic
from trimtab.schemas.decisions import Decision
from trimtab.schemas.scores import ScoreBatch
from trimtab.service import metrics
from trimtab.service.backlog import refresh_lag_metrics
from trimtab.service.connections import Connections, connect
from trimtab.service.host import Host
from trimtab.service.metric_refresh import refresh_ledger_metrics

_SCORE_BYTES_AT_ONCE = 500_000
_LOOKS_PER_WINDOW = 6  # A look for drift costs a query for each series, and needs a new window.


async def start(host: Host) -> None:
    connections = await connect(host, outbox)
    learner = _Learner(connections)
    app = _app(connections, learner)
    await host.enter(_running(app))
    host.spawn(_end_with(app))
    host.spawn(learner.recounts.run())
    providers = await host.enter(Providers(host.settings))
    models = Models(providers, LedgerAccount(connections.engine, LEARNER))
    host.every(
        host.settings.tick_seconds, LessonQueue(connections, Lessons(connections, models).give).fill
    )
    per_window = host.settings.window_seconds / _LOOKS_PER_WINDOW
    host.every(max(host.settings.tick_seconds, per_window), learner.detect_drift)
    host.every(host.settings.tick_seconds, learner.erase)
    connections.retain(retention.sweep)
    host.every(host.settings.tick_seconds, Miner(connections, models).make)
    refresh_ledger_metrics(host, connections.engine, "drift", snapshots.of_drift)
    refresh_ledger_metrics(host, connections.engine, "skills", snapshots.of_skills)
    refresh_lag_metrics(host, lambda: {host.name: (SCORES.name, DECISIONS.name)})
    host.ready = True


class _Learner:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._settings = connections.host.settings
        self.recounts = Recounts(connections)
        self._behind_until = time.monotonic() + self._settings.settle_seconds

    def saw(self, published_at: float) -> None:
        """An old record means a backlog, whose scores the windows do not have yet."""
        if time.time() - published_at > self._settings.settle_seconds:
            self._behind_until = time.monotonic() + self._settings.settle_seconds

    async def apply(self, events: Sequence[Event]) -> None:
        async with self._connections.engine.begin() as connection:
            events = await retention.unexpired(connection, events)
            batches = [event for event in events if isinstance(event, ScoreBatch)]
            await repository.apply(connection, batches, self._settings.window_seconds)
            for event in events:
                if isinstance(event, Decision):
                    await self._follow(connection, event)
        self.recounts.ask(batches)

    async def erase(self) -> None:
        await retention.erase(self._connections.engine)

    async def _follow(self, connection: AsyncConnection, decision: Decision) -> None:
        if decision.kind == "drift_accepted" and decision.drift:
            await detection.accept(connection, decision.drift)
        elif decision.erasure:
            await erasures.note(connection, tables.erasures, decision.erasure)
        elif decision.kind == "learn_requested" and decision.agent:
            # From the ledger: the mirror may not yet have an agent that was applied a moment ago.
            state = await agents.agent(connection, decision.agent)
            if state and await mailbox.first_delivery(connection, inbox, decision.id):
                keys = await schedules.learnable(connection, state.definition, decision.strategy)
                await schedules.request(connection, keys, datetime.now(UTC))

    async def detect_drift(self) -> None:
        settings = self._settings
        async with self._connections.relay.transaction() as connection:
            if time.monotonic() >= self._behind_until:
                width = timedelta(seconds=settings.window_seconds)
                delay = width + timedelta(seconds=settings.settle_seconds)
                closed_by = await stored.watermark(connection) - delay
                definitions, now = self._connections.definitions(), datetime.now(UTC)
                await detection.detect(
                    connection, definitions, width=width, closed_by=closed_by, now=now
                )


class _App(faust.App):
    def _on_rebalance_when_stopped(self) -> None:
        """Faust would close its connections here, before its last commit and its leaving."""


def _app(connections: Connections, learner: _Learner) -> faust.App:
    settings = connections.host.settings
    app = _App(
        f"{settings.prefix}learner",
        broker=[f"kafka://{server.strip()}" for server in settings.kafka.split(",")],
        broker_credentials=broker_credentials(settings),
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        # The topics are ours to create, and a broker with ACLs would refuse Faust's own.
        topic_allow_declare=False,
        topic_disable_leader=True,
        datadir=settings.home_path / "learner",
        broker_session_timeout=settings.session_seconds,
        broker_heartbeat_interval=settings.heartbeat_seconds,
        broker_commit_interval=1,
        stream_buffer_maxsize=64,
        stream_recovery_delay=0,
    )

    def add_agent(topic: Topic, bytes_at_once: int) -> None:
        name = settings.prefix + topic.name

        async def consume(stream: faust.StreamT[Any]) -> None:
            # Faust commits past an event whose handler raises or is cancelled. So the dispatcher
            # raises nothing, and an event is acknowledged only after its transaction.
            unacknowledged = cast("faust.Stream[Any]", stream).noack()

            async def apply(events: list[faust.EventT[Any]]) -> None:
                learner.saw(min(event.message.timestamp for event in events))
                records = [(topic, cast(Record, event.message)) for event in events]
                await connections.dispatcher.apply(records, learner.apply)
                for event in events:
                    await unacknowledged.ack(event)
                metrics.EVENTS.labels(name).inc(len(events))

            await in_lists(unacknowledged.events(), apply, weigh=_size, limit=bytes_at_once)

        app.agent(app.topic(name), name=topic.name)(consume)

    add_agent(SCORES, _SCORE_BYTES_AT_ONCE)
    add_agent(DECISIONS, 0)  # Each in its own transaction: they take their locks in no fixed order.
    return app


def _size(event: faust.EventT[Any]) -> int:
    return len(event.message.value or b"")


@contextlib.asynccontextmanager
async def _running(app: faust.App) -> AsyncIterator[None]:
    try:
        await app.start()
        yield
    finally:
        # It waits for every event to be acknowledged, which one that is being retried never is.
        await asyncio.wait([asyncio.create_task(app.stop())], timeout=10)


async def _end_with(app: faust.App) -> None:
    """A crashed Faust app leaves its process alive and idle, unless something ends it."""
    while not (app.crashed or app.should_stop):
        await asyncio.sleep(0.5)
    raise RuntimeError(f"the Faust app has stopped: {app.crash_reason!r}")
