"""Wires the promoter together."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import cast

from trimtab.bus.follower import Mirror
from trimtab.bus.topics import TopicError, ensure_topics
from trimtab.promoter import retention, snapshots
from trimtab.promoter.advance import advance_agent, busy_agents
from trimtab.promoter.commands.dispatch import Request, handle, new_id
from trimtab.promoter.domain.strategy_state import Trigger
from trimtab.promoter.queries import agents
from trimtab.promoter.repository.repair import Repair
from trimtab.promoter.repository.state import Ledger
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
    settle = timedelta(seconds=settings.settle_seconds)

    async def create_tasks_topics(*names: str) -> str | None:
        """Returns why Kafka refuses. Waiting for it would hold up every other command."""
        try:
            await ensure_topics(settings, names, role=host.name)
        except TopicError as error:
            log.error("%s", error)
            return str(error)
        return None

    async def decide(events: Sequence[Event]) -> None:
        for event in events:
            obstacle = None
            if isinstance(event, Apply) and event.definition.executable:
                obstacle = await create_tasks_topics(event.agent)
            async with connections.relay.transaction() as connection:
                await handle(connection, cast(Request, event), datetime.now(UTC), obstacle)

    async def advance() -> bool:
        async with connections.engine.connect() as connection:
            names = await busy_agents(connection)
        more = False
        for name in names:
            try:
                async with connections.relay.transaction() as connection:
                    ledger = await Ledger.open(connection, Trigger(datetime.now(UTC), new_id), name)
                    more |= await advance_agent(ledger, name, settle)
            except Exception:  # One agent's trouble must not stop another's rollback.
                log.exception("The proposals of %s could not be advanced", name)
        return more

    async with connections.engine.connect() as connection:
        known = [state.definition for state in await agents.agents(connection)]
    await create_tasks_topics(*(definition.agent for definition in known if definition.executable))

    versions = Mirror(settings, Serving)
    host.spawn(versions.run())
    await versions.ready.wait()
    # Before any new decision, which could reuse an epoch of a ledger that has been restored.
    repair = Repair(connections, versions)
    await repair.check()

    host.every(_TICKS_PER_REPAIR * settings.tick_seconds, repair.check)
    host.every(settings.tick_seconds, advance)
    connections.retain(retention.sweep)
    refresh_ledger_metrics(host, connections.engine, "promotions", snapshots.read)
    topics = COMMANDS, PROPOSALS
    host.spawn(consume(host, connections.dispatcher, topics, decide, batch_size=20), graceful=True)
