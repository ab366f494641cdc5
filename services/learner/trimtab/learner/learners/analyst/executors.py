"""Has an agent's executors make recorded runs again, dry, with a draft in place of the prompt."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from trimtab.bus import groups
from trimtab.bus.chunks import pack
from trimtab.learner.learners.analyst.screen import UnscreenedError
from trimtab.learner.tables import outbox
from trimtab.ledger import mailbox
from trimtab.plugins import Lesson, Observation
from trimtab.runstore import run_cases
from trimtab.runstore import runs as stored
from trimtab.runstore.runs import RunKey
from trimtab.schemas import limits
from trimtab.schemas.hashing import digest
from trimtab.schemas.quantities import duration
from trimtab.schemas.runs import SCREENING, Run
from trimtab.schemas.tasks import EvaluationTask, Question, executor_group, trial_run_id
from trimtab.schemas.versions import Content
from trimtab.service.connections import Connections

_ROOM_FOR_CASES = limits.EVENT_BYTES - limits.CONTENT_BYTES - 4096
_CASES_PER_TASK = 8
_NO_EXECUTOR = "No executor is running for the agent."


@dataclass(frozen=True)
class Executors:
    """A `Replay` through `tasks`. A repeated lesson finds its runs stored, and sends none."""

    connections: Connections
    lesson: Lesson

    async def __call__(self, content: Any, run_ids: Sequence[str]) -> dict[str, Observation]:
        definition = self.lesson.definition
        if not definition.executable:
            raise UnscreenedError("The agent has no entrypoint, so no executor can run it.")
        evaluation = SCREENING + digest([self.lesson.id, content])
        async with self.connections.engine.connect() as connection:
            sources = await stored.fetch(connection, [self._key(run_id) for run_id in run_ids])
        sources = [run for run in sources if run.capture != "none"]  # It has been erased since.
        done = await self._scored(evaluation, sources)
        if missing := [run for run in sources if run.id not in done]:
            await self._send(evaluation, content, missing)
            done |= await self._wait(evaluation, missing)
        return done

    async def _send(self, evaluation: str, content: Any, sources: Sequence[Run]) -> None:
        active, definition = self.lesson.active, self.lesson.definition
        if await groups.members(self.connections.host.settings, executor_group(active.agent)) == 0:
            raise UnscreenedError(_NO_EXECUTOR)
        questions = (
            Question(id=run.id, input=run.input, variables=run_cases.variables_of(run))
            for run in sources
        )
        tasks = (
            EvaluationTask(
                id=digest([evaluation, piece[0].id]),
                agent=active.agent,
                strategy=active.strategy,
                tenant=active.tenant,
                evaluation=evaluation,
                arm="candidate",
                content=Content(version=0, hash=digest(content), value=content),
                cases=piece,
                expires_at=datetime.now(UTC) + duration(definition.evaluation.timeout),
            )
            for piece in pack(questions, size=_ROOM_FOR_CASES, count=_CASES_PER_TASK)
        )
        async with self.connections.relay.transaction() as connection:
            await mailbox.enqueue(connection, outbox, tasks)

    async def _wait(self, evaluation: str, sources: Sequence[Run]) -> dict[str, Observation]:
        limit = self.lesson.definition.evaluation.timeout
        deadline = time.monotonic() + duration(limit).total_seconds()
        done: dict[str, Observation] = {}
        while missing := [run for run in sources if run.id not in done]:
            if time.monotonic() > deadline:
                raise UnscreenedError(f"The executors did not finish the runs within {limit}.")
            await asyncio.sleep(self.connections.host.settings.tick_seconds)
            done |= await self._scored(evaluation, missing)
        return done

    async def _scored(self, evaluation: str, sources: Sequence[Run]) -> dict[str, Observation]:
        definition = self.lesson.definition
        assert definition.objective
        keys = [self._key(trial_run_id(evaluation, "candidate", run.id)) for run in sources]
        async with self.connections.engine.connect() as connection:
            found = await stored.scored(connection, keys, definition.objective.optimize_for)
            observed = await stored.observe(connection, found, steps=True)
        return {s.run.trial.case: s.with_answer(definition) for s in observed if s.run.trial}

    def _key(self, run_id: str) -> RunKey:
        return RunKey(run_id, self.lesson.active.agent)
