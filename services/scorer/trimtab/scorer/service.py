"""Wires the scorer together."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from trimtab.llm import LedgerAccount, Models, Providers
from trimtab.llm.tables import SCORER
from trimtab.schemas.catalog import DECISIONS, FEEDBACK, RUNS, TRACES, Event
from trimtab.scorer import snapshots
from trimtab.scorer.ingest import instances, spans
from trimtab.scorer.ingest.batch import Batch
from trimtab.scorer.ingest.spending import Reporter
from trimtab.scorer.maturity.due_jobs import DueJobs
from trimtab.scorer.maturity.watermarks import Watermarks
from trimtab.scorer.outbox import announce
from trimtab.scorer.retention import erasure, expiry
from trimtab.scorer.scoring.worker_pools import WorkerPools
from trimtab.scorer.tables import outbox
from trimtab.service.connections import connect
from trimtab.service.consumer import consume
from trimtab.service.host import Host
from trimtab.service.metric_refresh import refresh_ledger_metrics

_POLL = 8000
_HOUR = 3600


async def start(host: Host) -> None:
    connections = await connect(host, outbox)
    tick = host.settings.tick_seconds
    settle = timedelta(seconds=host.settings.settle_seconds)

    async def record(events: Sequence[Event]) -> None:
        async with connections.relay.transaction() as connection:
            batch = Batch(connection, connections.definitions(), datetime.now(UTC))
            events = await erasure.admit(connection, await expiry.unexpired(connection, events))
            await batch.apply(events)
            held = await spans.hold(connection, events, datetime.now(UTC), settle)
            late = await erasure.erase_latecomers(connection, events)
            await announce(connection, batch.changed_agents | held, batch.counts.scores)
        batch.counts.count(connections.definitions())
        await erasure.erase_again(connections.engine, late)

    async def assemble() -> bool:
        async with connections.relay.transaction() as connection:
            return await spans.release(connection, connections.definitions(), settle)

    async def erase() -> bool:
        return await erasure.proceed(connections.engine)

    async def forget_instances() -> None:
        await instances.forget_silent(connections.engine)

    refresh_ledger_metrics(host, connections.engine, "scores", snapshots.of_scores)
    refresh_ledger_metrics(host, connections.engine, "instances", snapshots.of_instances)
    host.every(_HOUR, forget_instances)
    host.every(tick, DueJobs(connections).run)
    host.every(tick, assemble)
    host.every(tick, erase)
    connections.retain(expiry.sweep)
    providers = await host.enter(Providers(host.settings))
    host.every(
        tick,
        WorkerPools(connections, Models(providers, LedgerAccount(connections.engine, SCORER))).open,
    )
    host.every(tick, Reporter(connections).report)
    watermarks = Watermarks(connections.engine, tick / 2)
    topics = RUNS, TRACES, FEEDBACK, DECISIONS
    host.spawn(
        consume(
            host,
            connections.dispatcher,
            topics,
            record,
            batch_size=_POLL,
            after_poll=watermarks.advance,
        ),
        graceful=True,
    )
