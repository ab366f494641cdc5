"""Starts the promoter's consumer, schedule, repair, retention and metrics."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import cast

from trimtab.bus.follower import Mirror
from trimtab.bus.topics import TopicError, ensure_topics
from trimtab.promoter import metrics, retention
from trimtab.promoter.commands.dispatch import Request, handle
from trimtab.promoter.queries import agents
from trimtab.promoter.repository.repair import Repair
from trimtab.promoter.schedule import Schedule
from trimtab.promoter.tables import outbox
from trimtab.schemas.catalog import COMMANDS, PROPOSALS, Event
from trimtab.schemas.commands import Apply
from trimtab.schemas.versions import Serving
from trimtab.service.connections import connect
from trimtab.service.consumer import consume
from trimtab.service.host import Host
from trimtab.service.metric_refresh import refresh_ledger_metrics

log = logging.getLogger(__name__)

_TICKS_PER_REPAIR = 5


async def start(host: Host) -> None:
    settings = host.settings
    connections = await connect(host, outbox)
    schedule = Schedule(connections)

    async def create_tasks_topics(*names: str) -> str | None:
        """Create the topics, or return why Kafka refuses. Retrying would delay other commands."""
        try:
            await ensure_topics(settings, names, role=host.name)
        except TopicError as error:
            log.error("%s", error)
            return str(error)
        return None

    async def decide(events: Sequence[Event]) -> None:
        for event in cast(Sequence[Request], events):
            obstacle = None
            if isinstance(event, Apply) and event.definition.executable:
                obstacle = await create_tasks_topics(event.agent)
            async with connections.relay.transaction() as connection:
                await handle(connection, event, datetime.now(UTC), obstacle)
            await schedule.wake([event.agent] if event.agent else None)

    async with connections.engine.connect() as connection:
        known = [agent.definition for agent in await agents.agents(connection)]
    await create_tasks_topics(*(definition.agent for definition in known if definition.executable))

    versions = Mirror(settings, Serving)
    host.spawn(versions.run())
    await versions.ready.wait()
    # Before any new decision, which could reuse an epoch of a ledger that has been restored.
    repair = Repair(connections, versions)
    await repair.check()

    host.every(_TICKS_PER_REPAIR * settings.tick_seconds, repair.check)
    await schedule.start()
    connections.retain(retention.sweep)
    refresh_ledger_metrics(
        host,
        connections.engine,
        "promotions",
        lambda connection: metrics.read(connection, connections.definitions()),
    )
    topics = COMMANDS, PROPOSALS
    host.spawn(consume(host, connections.dispatcher, topics, decide, batch_size=20), graceful=True)
