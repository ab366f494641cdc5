"""Applies scores, progress and decisions, and wakes the agents that they concern."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner import retention, tables
from trimtab.learner.drift import detection
from trimtab.learner.failures.recounts import Recounts
from trimtab.learner.lessons import schedules
from trimtab.learner.ownership import Ownership
from trimtab.learner.windows import repository as windows
from trimtab.ledger import erasures, mailbox
from trimtab.promoter.queries import agents
from trimtab.schemas.catalog import Event
from trimtab.schemas.decisions import Decision
from trimtab.schemas.progress import Progress
from trimtab.schemas.scores import ScoreBatch
from trimtab.service.connections import Connections


@dataclass(frozen=True)
class EventHandler:
    """Stores what an event says, whichever replica owns its agent. A redelivery changes nothing."""

    connections: Connections
    ownership: Ownership
    recounts: Recounts

    async def apply(self, events: Sequence[Event]) -> None:
        if not all(isinstance(event, Progress) for event in events):
            await self._store(events)
        known = (event for event in events if isinstance(event, ScoreBatch | Progress | Decision))
        await self.ownership.notify({event.agent for event in known if event.agent})

    async def _store(self, events: Sequence[Event]) -> None:
        async with self.connections.engine.begin() as connection:
            events = await retention.unexpired(connection, events)
            batches = [event for event in events if isinstance(event, ScoreBatch)]
            await windows.apply(connection, batches, self.connections.host.settings.window_seconds)
            for event in events:
                if isinstance(event, Decision):
                    await _apply_decision(connection, event)
        self.recounts.request(batches)


async def _apply_decision(connection: AsyncConnection, decision: Decision) -> None:
    if decision.kind == "drift_accepted" and decision.drift:
        await detection.accept(connection, decision.drift)
    elif decision.erasure:
        await erasures.note(connection, tables.erasures, decision.erasure)
    elif decision.kind == "learn_requested" and decision.agent:
        # From the ledger: the mirror may not yet have an agent that was applied a moment ago.
        state = await agents.agent(connection, decision.agent)
        if state and await mailbox.first_delivery(connection, tables.inbox, decision.id):
            keys = await schedules.learnable(connection, state.definition, decision.strategy)
            await schedules.request(connection, keys, datetime.now(UTC))
