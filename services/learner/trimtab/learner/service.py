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
from trimtab.learner import drifting, forgetting, readings, schedules, windows
from trimtab.learner.credentials import broker_credentials
from trimtab.learner.failures.recounts import Recounts
from trimtab.learner.gathering import in_lists
from trimtab.learner.lesson_queue import LessonQueue
from trimtab.learner.lessons import Lessons
from trimtab.learner.skills.rounds import Rounds
from trimtab.llm import LedgerAccount, Models, Providers
from trimtab.runtime import metrics
from trimtab.runtime.backlogs import survey_lag
from trimtab.runtime.host import Host
from trimtab.runtime.surveys import survey_ledger
from trimtab.runtime.wiring import Wiring, connect
from trimtab.schemas.catalog import DECISIONS, SCORES, Event, Topic
from trimtab.schemas.decisions import Decision
from trimtab.schemas.scores import ScoreBatch
from trimtab.store import agents, erasures, mailbox
from trimtab.store import runs as stored
from trimtab.store.tables import learner as tables
from trimtab.store.tables.learner import inbox, outbox

_SCORE_BYTES_AT_ONCE = 500_000
_LOOKS_PER_WINDOW = 6  # A look for drift costs a query for each series, and needs a new window.


async def start(host: Host) -> None:
    wiring = await connect(host, outbox)
    learner = _Learner(wiring)
    app = _app(wiring, learner)
    await host.enter(_running(app))
    host.spawn(_end_with(app))
    host.spawn(learner.recounts.run())
    providers = await host.enter(Providers(host.settings))
    models = Models(providers, LedgerAccount(wiring.engine, tables.models))
    host.every(host.settings.tick_seconds, LessonQueue(wiring, Lessons(wiring, models).give).fill)
    per_window = host.settings.window_seconds / _LOOKS_PER_WINDOW
    host.every(max(host.settings.tick_seconds, per_window), learner.detect_drift)
    host.every(host.settings.tick_seconds, learner.erase)
    wiring.retain(forgetting.sweep)
    host.every(host.settings.tick_seconds, Rounds(wiring, models).make)
    survey_ledger(host, wiring.engine, "drift", readings.of_drift)
    survey_ledger(host, wiring.engine, "skills", readings.of_skills)
    survey_lag(host, lambda: {host.name: (SCORES.name, DECISIONS.name)})
    host.ready = True


class _Learner:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._settings = wiring.host.settings
        self.recounts = Recounts(wiring)
        self._behind_until = time.monotonic() + self._settings.settle_seconds

    def saw(self, published_at: float) -> None:
        """An old record means a backlog, whose scores the windows do not have yet."""
        if time.time() - published_at > self._settings.settle_seconds:
            self._behind_until = time.monotonic() + self._settings.settle_seconds

    async def apply(self, events: Sequence[Event]) -> None:
        async with self._wiring.engine.begin() as connection:
            events = await forgetting.unexpired(connection, events)
            batches = [event for event in events if isinstance(event, ScoreBatch)]
            await windows.apply(connection, batches, self._settings.window_seconds)
            for event in events:
                if isinstance(event, Decision):
                    await self._follow(connection, event)
        self.recounts.ask(batches)

    async def erase(self) -> None:
        await forgetting.erase(self._wiring.engine)

    async def _follow(self, connection: AsyncConnection, decision: Decision) -> None:
        if decision.kind == "drift_accepted" and decision.drift:
            await drifting.accept(connection, decision.drift)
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
        async with self._wiring.relay.transaction() as connection:
            if time.monotonic() >= self._behind_until:
                width = timedelta(seconds=settings.window_seconds)
                delay = width + timedelta(seconds=settings.settle_seconds)
                closed_by = await stored.watermark(connection) - delay
                definitions, now = self._wiring.definitions(), datetime.now(UTC)
                await drifting.detect(
                    connection, definitions, width=width, closed_by=closed_by, now=now
                )


class _App(faust.App):
    def _on_rebalance_when_stopped(self) -> None:
        """Faust would close its connections here, before its last commit and its leaving."""


def _app(wiring: Wiring, learner: _Learner) -> faust.App:
    settings = wiring.host.settings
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
            # Faust commits past an event whose handler raises or is cancelled. So `intake` raises
            # nothing, and an event is acknowledged only here, after its transaction.
            unacknowledged = cast("faust.Stream[Any]", stream).noack()

            async def apply(events: list[faust.EventT[Any]]) -> None:
                learner.saw(min(event.message.timestamp for event in events))
                records = [(topic, cast(Record, event.message)) for event in events]
                await wiring.intake.apply(records, learner.apply)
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
