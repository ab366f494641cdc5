"""Mines an agent's new runs for skills, and sends the proposals and notices that follow."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeGuard

from msgspec import structs
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.bus.codec import EventError, encode_checked
from trimtab.learner.mining import names, repository, suggestions
from trimtab.learner.mining.analysis import analyze
from trimtab.learner.mining.repository import Batch
from trimtab.learner.mining.suggestions import Inventory, Suggestion
from trimtab.learner.mining.worker import Worker
from trimtab.learner.ownership import Ownership
from trimtab.learner.queries import mining
from trimtab.learner.tables import outbox, sent
from trimtab.learner.watermark import expected_to_pass
from trimtab.ledger import mailbox
from trimtab.llm import Models
from trimtab.promoter.queries import skills
from trimtab.runstore import kept_runs, runs
from trimtab.schemas.definition import ANY_SKILL, Definition
from trimtab.service.connections import Connections
from trimtab.service.scheduler import Scheduler
from trimtab.skills.activity import Activity
from trimtab.skills.miner import Judgement

log = logging.getLogger(__name__)


class Miner:
    """Mines for the agents that this replica owns. Each run counts once."""

    def __init__(self, connections: Connections, ownership: Ownership, models: Models) -> None:
        self._connections = connections
        self._ownership = ownership
        self._models = models
        self._worker = Worker()
        self._scheduler = Scheduler(connections.host, "mining", self._work)
        self._sharing: set[str] = set()
        connections.agents.listeners.append(self._on_definition)

    def wake(self, agent: str) -> None:
        if _mines(self._ownership.definition(agent)):
            self._scheduler.wake(agent)

    def _on_definition(self, agent: str) -> None:
        """An agent whose file has changed may now be able to use the skills of others."""
        record = self._connections.agents.records.get(agent)
        if record and _mines(record.definition):
            for origin in self._sharing:
                self.wake(origin)

    async def _work(self, agent: str) -> datetime | None:
        if not _mines(definition := self._ownership.definition(agent)):
            return None
        async with self._connections.engine.connect() as connection:
            inventory = await _inventory(connection, definition)
            watermark = await runs.watermark(connection)
            cursor = await repository.cursor(connection, agent)
            batch = await repository.unread(connection, definition, cursor, watermark)
        if batch.runs:
            if not await self._mine(inventory, definition, batch):
                return datetime.now(UTC)
            async with self._connections.engine.connect() as connection:
                inventory = await _inventory(connection, definition)
        await self._review(inventory)
        now, tick = datetime.now(UTC), self._connections.host.settings.tick_seconds
        if batch.next_arrival and batch.next_arrival > watermark:
            return expected_to_pass(batch.next_arrival, watermark, now, tick)
        return now if batch.next_arrival else None

    async def _mine(self, inventory: Inventory, definition: Definition, batch: Batch) -> bool:
        """Commit the cursor, the counts and the proposals together. False if the batch is stale."""
        async with self._connections.engine.connect() as connection:
            before = await repository.load(connection, inventory.agent)
        after = await self._worker.call(partial(analyze, before, batch.runs, inventory))
        judgements = await self._named(inventory, definition, after.judgements)
        async with self._connections.relay.transaction() as connection:
            await kept_runs.exclude_others(connection, inventory.agent)
            if await kept_runs.is_kept(connection, *(seen.run for seen in batch.runs)):
                return False  # One became a case while it was analyzed.
            if saved := await repository.save(connection, inventory.agent, after, batch):
                await _send(connection, list(suggestions.mined(inventory, judgements)))
        return saved

    async def _named(
        self, inventory: Inventory, definition: Definition, judgements: Sequence[Judgement]
    ) -> list[Judgement]:
        """Have a model name each skill that is about to be proposed for the first time."""
        section = inventory.section
        if not (section.named_by_model or section.named_by_claude):
            return list(judgements)
        named, taken = [], inventory.names
        for found in judgements:
            ids = [proposed.id for proposed in suggestions.mined(inventory, [found])]
            if ids and not inventory.agent_skill(found.skill):
                async with self._connections.engine.connect() as connection:
                    if not await repository.unsent(connection, ids):
                        continue
                model = self._models.model(
                    definition,
                    purpose="naming",
                    trigger=ids[0],
                    provider=section.provider,
                    name=section.model,
                )
                skill = await names.named(found.skill, model, definition, taken)
                taken.add(skill.name)
                found = structs.replace(found, skill=skill)
            named.append(found)
        return named

    async def _review(self, inventory: Inventory) -> None:
        """Suggest changes to the agent's serving skills, and offer them to other agents."""
        if not inventory.serving:
            self._sharing.discard(inventory.agent)
            return
        self._sharing.add(inventory.agent)
        definitions = self._connections.definitions()
        # Loading a receiver costs queries, so first see what one with no skills would be offered.
        possible = {
            offer.id: name
            for name, receiver in definitions.items()
            if name != inventory.agent and receiver.skills and _mines(receiver)
            for offer in suggestions.shared(
                inventory,
                Inventory(name, receiver.skills, (), Activity(), inventory.now),
                definitions,
            )
        }
        found = list(suggestions.evolved(inventory))
        async with self._connections.relay.transaction() as connection:
            unsent = await repository.unsent(connection, possible)
            for name in {possible[offer] for offer in unsent}:
                loaded = await _inventory(connection, definitions[name])
                found += suggestions.shared(inventory, loaded, definitions)
            await _send(connection, found)


def _mines(definition: Definition | None) -> TypeGuard[Definition]:
    return bool(definition and definition.skills and definition.learner(ANY_SKILL))


async def _inventory(connection: AsyncConnection, definition: Definition) -> Inventory:
    assert definition.skills
    activity = await mining.activity(connection, definition.agent)
    entries = await skills.agent_skills(connection, definition.agent, activity)
    return Inventory(definition.agent, definition.skills, entries, activity, datetime.now(UTC))


async def _send(connection: AsyncConnection, found: Sequence[Suggestion]) -> None:
    """Put in the outbox those that were never sent."""
    by_id = {suggestion.id: suggestion for suggestion in found}
    for event_id in sorted(await repository.unsent(connection, by_id)):
        if await mailbox.first_delivery(connection, sent, event_id):
            try:
                encode_checked(by_id[event_id])
            except EventError as error:
                log.error("A suggestion for %s cannot be sent: %s", by_id[event_id].agent, error)
            else:
                await mailbox.enqueue(connection, outbox, [by_id[event_id]])
