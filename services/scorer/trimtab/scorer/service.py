"""Wires the scorer together."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from trimtab.llm import LedgerAccount, Models, Providers
from trimtab.runtime.consuming import consume
from trimtab.runtime.host import Host
from trimtab.runtime.surveys import survey_ledger
from trimtab.runtime.wiring import connect
from trimtab.schemas.catalog import DECISIONS, FEEDBACK, RUNS, TRACES, Event
from trimtab.scorer import erasing, instances, readings, retention, spans
from trimtab.scorer.due_jobs import DueJobs
from trimtab.scorer.lanes import Lanes
from trimtab.scorer.recording import Recording
from trimtab.scorer.spending import Reporter
from trimtab.scorer.watermarks import Watermarks
from trimtab.store.tables.scorer import models, outbox

_POLL = 8000
_HOUR = 3600


async def start(host: Host) -> None:
    wiring = await connect(host, outbox)
    tick = host.settings.tick_seconds
    settle = timedelta(seconds=host.settings.settle_seconds)

    async def record(events: Sequence[Event]) -> None:
        async with wiring.relay.transaction() as connection:
            recording = Recording(connection, wiring.definitions(), datetime.now(UTC))
            events = await erasing.admit(connection, await retention.unexpired(connection, events))
            await recording.apply(events)
            await spans.hold(connection, events, datetime.now(UTC), settle)
            late = await erasing.erase_latecomers(connection, events)
        recording.news.count(wiring.definitions())
        await erasing.erase_again(wiring.engine, late)

    async def assemble() -> bool:
        async with wiring.relay.transaction() as connection:
            return await spans.release(connection, wiring.definitions(), settle)

    async def erase() -> bool:
        return await erasing.proceed(wiring.engine)

    async def forget_instances() -> None:
        await instances.forget_silent(wiring.engine)

    survey_ledger(host, wiring.engine, "scores", readings.of_scores)
    survey_ledger(host, wiring.engine, "instances", readings.of_instances)
    host.every(_HOUR, forget_instances)
    host.every(tick, DueJobs(wiring).run)
    host.every(tick, assemble)
    host.every(tick, erase)
    wiring.retain(retention.sweep)
    providers = await host.enter(Providers(host.settings))
    host.every(tick, Lanes(wiring, Models(providers, LedgerAccount(wiring.engine, models))).open)
    host.every(tick, Reporter(wiring).report)
    watermarks = Watermarks(wiring.engine, tick / 2)
    topics = RUNS, TRACES, FEEDBACK, DECISIONS
    host.spawn(
        consume(
            host, wiring.intake, topics, record, batch_size=_POLL, after_poll=watermarks.advance
        ),
        graceful=True,
    )
