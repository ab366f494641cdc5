"""Goes round the agents that learn skills: reads their new runs, and sends what follows."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

from msgspec import structs
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.bus.codec import EventError, encode_checked
from trimtab.learner.mining import names, repository
from trimtab.learner.mining import suggestions as suggesting
from trimtab.learner.mining.analysis import study
from trimtab.learner.mining.suggestions import Holder, Suggestion
from trimtab.learner.mining.worker import Worker
from trimtab.learner.queries import mining
from trimtab.learner.tables import outbox, sent
from trimtab.ledger import mailbox
from trimtab.llm import Models
from trimtab.promoter.queries import skills
from trimtab.runstore import kept_runs
from trimtab.schemas.definition import ANY_SKILL, Definition
from trimtab.service.connections import Connections
from trimtab.skills.miner import Judgement

log = logging.getLogger(__name__)


class Miner:
    def __init__(self, connections: Connections, models: Models) -> None:
        self._connections = connections
        self._models = models
        self._worker = Worker()

    async def make(self) -> bool:
        """Returns whether some agent has more runs to read at once."""
        definitions = self._connections.definitions()
        holders = await self._holders(definitions.values())
        more = False
        for holder in holders:
            try:
                more |= await self._mine(holder, definitions[holder.agent])
                await self._review(holder, holders, definitions)
            except Exception:
                log.exception("The skills of %s will be looked at again", holder.agent)
        return more

    async def _holders(self, definitions: Iterable[Definition]) -> list[Holder]:
        holders = []
        for definition in definitions:
            if (section := definition.skills) and definition.learner(ANY_SKILL):
                async with self._connections.engine.connect() as connection:
                    activity = await mining.activity(connection, definition.agent)
                    held = await skills.agent_skills(connection, definition.agent, activity)
                holders.append(Holder(definition.agent, section, held, activity, datetime.now(UTC)))
        return holders

    async def _mine(self, holder: Holder, definition: Definition) -> bool:
        """The cursor, the counts and the proposals are committed together: a run counts once."""
        async with self._connections.engine.connect() as connection:
            start = await repository.cursor(connection, holder.agent)
            runs, end = await repository.unread(connection, definition, start)
            if not runs:
                return False
            before = await repository.load(connection, holder.agent)
        work = partial(study, before, runs, holder)
        after = await self._worker.call(work)
        judgements = await self._named(holder, definition, after.judgements)
        async with self._connections.relay.transaction() as connection:
            await kept_runs.exclude_others(connection, holder.agent)
            if await kept_runs.is_kept(connection, *(seen.run for seen in runs)):
                return True  # One became a case while it was studied. Start again without it.
            if await repository.save(connection, holder.agent, after, start, end):
                await _send(connection, list(suggesting.mined(holder, judgements)))
        return len(runs) == repository.BATCH

    async def _named(
        self, holder: Holder, definition: Definition, judgements: Sequence[Judgement]
    ) -> list[Judgement]:
        """A model is asked only about a skill that is about to be proposed for the first time."""
        section = holder.section
        if not (section.named_by_model or section.named_by_claude):
            return list(judgements)
        named, taken = [], holder.names
        for found in judgements:
            ids = [proposed.id for proposed in suggesting.mined(holder, [found])]
            if ids and not holder.agent_skill(found.skill):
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

    async def _review(
        self, holder: Holder, holders: Sequence[Holder], definitions: Mapping[str, Definition]
    ) -> None:
        if not holder.serving:
            return
        suggestions = [
            suggestion
            for receiver in holders
            if receiver is not holder
            for suggestion in suggesting.shared(holder, receiver, definitions)
        ]
        async with self._connections.relay.transaction() as connection:
            await _send(connection, [*suggesting.evolved(holder), *suggestions])


async def _send(connection: AsyncConnection, suggestions: Sequence[Suggestion]) -> None:
    by_id = {suggestion.id: suggestion for suggestion in suggestions}
    for event_id in sorted(await repository.unsent(connection, by_id)):
        if await mailbox.first_delivery(connection, sent, event_id):
            try:
                encode_checked(by_id[event_id])
            except EventError as error:
                log.error("A suggestion for %s cannot be sent: %s", by_id[event_id].agent, error)
            else:
                await mailbox.enqueue(connection, outbox, [by_id[event_id]])
