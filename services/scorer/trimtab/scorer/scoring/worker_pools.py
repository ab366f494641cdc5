"""Runs slow verifiers, each in its own lane, so that none holds up another or the consumer."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

from trimtab.ledger.engine import is_ledger_fault
from trimtab.llm import Models
from trimtab.plugins import Graded, Observation, loader
from trimtab.runstore import runs as stored
from trimtab.runstore.runs import RunKey
from trimtab.schemas.definition import Definition
from trimtab.schemas.quantities import duration
from trimtab.schemas.verifiers import JudgeVerifier, PythonVerifier
from trimtab.scorer import repository
from trimtab.scorer.ingest.counts import BatchCounts
from trimtab.scorer.outbox import announce
from trimtab.scorer.scoring import jobs
from trimtab.scorer.scoring.judge import judge_run
from trimtab.scorer.scoring.plan import Check, Scoring, auditioned, checks_of
from trimtab.service import logs
from trimtab.service.connections import Connections
from trimtab.verifiers.errors import VerifierError
from trimtab.verifiers.results import checked

log = logging.getLogger(__name__)

_ROUNDS_PER_LEASE = 4
_ORPHANS_PER_LEASE = 500

SlowVerifier = PythonVerifier | JudgeVerifier
Outcome = Graded | Exception | None


class WorkerPools:
    def __init__(self, connections: Connections, models: Models) -> None:
        self._connections = connections
        self._models = models
        self._busy: set[tuple[str, str]] = set()

    async def open(self) -> None:
        """Start draining each lane that has work and is idle."""
        async with self._connections.engine.connect() as connection:
            due = await jobs.due_lanes(
                connection, self._connections.definitions(), datetime.now(UTC)
            )
        for lane in set(due) - self._busy:
            self._busy.add(lane)
            self._connections.host.spawn(self._drain(lane), graceful=True)

    async def _drain(self, lane: tuple[str, str]) -> None:
        try:
            while not self._connections.host.stopping.is_set() and await self._serve(lane):
                pass
        except Exception:
            log.exception("The verifier %s/%s will be tried again", *lane)
        finally:
            self._busy.discard(lane)

    async def _serve(self, lane: tuple[str, str]) -> bool:
        agent, name = lane
        definition = self._connections.definitions()[agent]
        verifier = definition.verifiers.get(name)
        if not isinstance(verifier, SlowVerifier):
            return await self._discard(lane)

        now = datetime.now(UTC)
        slack = timedelta(seconds=self._connections.host.settings.stall_seconds)
        until = now + _ROUNDS_PER_LEASE * duration(verifier.timeout) + slack
        async with self._connections.engine.begin() as connection:
            limit = _ROUNDS_PER_LEASE * verifier.concurrency
            keys = await jobs.lease(connection, lane, now, until, limit)
            found = await stored.observe(
                connection, await stored.fetch(connection, keys), steps=_reads_steps(verifier)
            )
        if not keys:
            return False

        slots = asyncio.Semaphore(verifier.concurrency)
        outcomes = await asyncio.gather(
            *(self._verify(definition, verifier, seen, slots) for seen in found)
        )
        check = next(check for check in checks_of(definition) if check.name == name)
        by_run = {RunKey.of(s.run): outcome for s, outcome in zip(found, outcomes, strict=True)}
        await self._store(check, keys, by_run, until)
        return True

    async def _verify(
        self,
        definition: Definition,
        verifier: SlowVerifier,
        seen: Observation,
        slots: asyncio.Semaphore,
    ) -> Outcome:
        if isinstance(verifier, JudgeVerifier):
            await self._models.warm_up(definition, verifier.provider)
        async with slots:
            limit = asyncio.timeout(duration(verifier.timeout).total_seconds())
            try:
                async with limit:
                    grade = await self._grade(definition, auditioned(verifier, seen.run), seen)
                if isinstance(grade, Graded):
                    return Graded(checked(grade.value, verifier), grade.explanation)
                return None if grade is None else Graded(checked(grade, verifier))
            except Exception as error:
                if is_ledger_fault(error):
                    raise
                log.info("A verifier failed", exc_info=error, extra=logs.about(seen.run))
                late = VerifierError(f"no answer within {verifier.timeout}")
                return late if limit.expired() else error

    async def _grade(
        self, definition: Definition, verifier: SlowVerifier, seen: Observation
    ) -> object:
        if isinstance(verifier, JudgeVerifier):
            return await judge_run(self._models, definition, verifier, seen.run)
        if verifier.reads_steps and seen.run.sampled_out:
            raise VerifierError("the run's steps were not kept: it was outside the trace_sample")
        function = loader.load(verifier.function, self._connections.host.settings)
        answered = seen.with_answer(definition)
        return await loader.call(definition.agent, function, answered, **verifier.settings)

    async def _store(
        self, check: Check, keys: list[RunKey], outcomes: dict[RunKey, Outcome], until: datetime
    ) -> None:
        async with self._connections.relay.transaction() as connection:
            await repository.lock_runs(connection, keys)
            still_ours = await jobs.finish(connection, check.name, keys, until)
            runs = await repository.read_runs(connection, still_ours)
            scoring = Scoring(datetime.now(UTC), await stored.watermark(connection))
            observations = await stored.observe(connection, [run for run, _ in runs])
            for seen, (run, at) in zip(observations, runs, strict=True):
                scoring.record(seen, at, check, outcomes[RunKey.of(run)])
            await repository.store_scoring(connection, scoring)
            await announce(connection, (key.agent for key in still_ours), scoring.scores)
        BatchCounts(scores=scoring.scores).count(self._connections.definitions())

    async def _discard(self, lane: tuple[str, str]) -> bool:
        """Drop the jobs of a verifier that the agent no longer has."""
        now = datetime.now(UTC)
        async with self._connections.relay.transaction() as connection:
            keys = await jobs.lease(connection, lane, now, now, _ORPHANS_PER_LEASE)
            await announce(connection, (key.agent for key in keys))
            return bool(await jobs.finish(connection, lane[1], keys, now))


def _reads_steps(verifier: SlowVerifier) -> bool:
    return isinstance(verifier, PythonVerifier) and verifier.reads_steps
