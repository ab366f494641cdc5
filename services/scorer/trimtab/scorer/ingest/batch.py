"""Stores a batch of events and scores the runs that it touches, in one transaction."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from msgspec import structs
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.plugins import Observation
from trimtab.privacy.capture import screened
from trimtab.runstore import runs as stored
from trimtab.runstore.runs import RunKey
from trimtab.schemas.catalog import Event
from trimtab.schemas.definition import Definition
from trimtab.schemas.instances import InstanceReport
from trimtab.schemas.quantities import duration
from trimtab.schemas.runs import Feedback, Run, Trace
from trimtab.scorer import repository
from trimtab.scorer.ingest import instances, spending
from trimtab.scorer.ingest.counts import BatchCounts
from trimtab.scorer.ingest.trace_sample import sampled
from trimtab.scorer.scoring.plan import WHOLE_RUN, Scoring, checks_of, outranks, settled_at

Settled = tuple[Observation, datetime]


class Batch:
    """One transaction of the scorer."""

    def __init__(
        self, connection: AsyncConnection, definitions: Mapping[str, Definition], now: datetime
    ) -> None:
        self._connection = connection
        self._definitions = definitions
        self._now = now
        self.counts = BatchCounts()
        self.changed_agents: set[str] = set()

    async def apply(self, events: Sequence[Event]) -> None:
        connection, now = self._connection, self._now
        events = [self._screened(event) for event in sampled(events, self._definitions)]
        records = _best_records(event for event in events if isinstance(event, Run))
        feedback = [event for event in events if isinstance(event, Feedback)]
        awaited = dict.fromkeys(RunKey(item.run_id, item.agent) for item in feedback)

        written = await repository.claim_runs(connection, {**awaited, **records}, now)
        changed = records.keys() & written.keys()
        changed |= await self._revive([records[key] for key in records.keys() - changed])
        informed = await repository.store_feedback(connection, feedback)
        await repository.store_traces(connection, (e for e in events if isinstance(e, Trace)))
        reports = (event for event in events if isinstance(event, InstanceReport))
        self.counts.drops += await instances.store(connection, reports, now)
        self.counts.runs += (records[key] for key in changed)
        self.changed_agents |= {key.agent for key in changed | informed}
        self.changed_agents |= {event.agent for event in events if isinstance(event, Trace)}
        await repository.store_exposures(connection, (records[key] for key in changed), now)

        # A row that this batch created has no history, so most runs are scored with no read.
        new = {k: run for k, run in records.items() if written.get(k) and k not in informed}
        fresh = {key: run for key, run in new.items() if not run.trial}
        runs = [(Observation(run=run), settled_at(run, now)) for run in fresh.values()]
        runs += await self._load((changed | informed) - fresh.keys())
        await self._score(runs, slow=changed | informed)
        await spending.count(connection, (records[key] for key in changed), self._definitions, now)

    async def revisit(self, due: Collection[tuple[RunKey, str]]) -> None:
        """Look again at runs whose jobs, each named by its run and verifier, have come due."""
        keys = {key for key, _ in due}
        await repository.lock_runs(self._connection, keys)
        self.changed_agents |= {key.agent for key in keys}
        whole = {key for key, verifier in due if verifier == WHOLE_RUN}
        await self._score(await self._load(keys), slow=whole)

    def _screened(self, event: Event) -> Event:
        """The SDK has done this already, but another producer may not have."""
        if isinstance(event, Run | Trace | Feedback) and event.agent in self._definitions:
            return screened(event, self._definitions[event.agent].privacy)
        return event

    async def _revive(self, records: list[Run]) -> set[RunKey]:
        """Let final records replace abandoned ones, whose scores are taken back."""
        final = {RunKey.of(run): run for run in records if run.status in ("succeeded", "failed")}
        abandoned = [
            run for run, _ in await repository.read_runs(self._connection, final, "abandoned")
        ]
        retractions = Scoring(self._now, self._now)
        for seen in await stored.observe(self._connection, abandoned):
            retractions.retract(seen)
        await repository.store_scoring(self._connection, retractions)
        self.counts.scores += retractions.scores
        revived = [final[RunKey.of(run)] for run in abandoned]
        await repository.overwrite_runs(self._connection, revived, self._now)
        return {RunKey.of(run) for run in revived}

    async def _load(self, keys: Collection[RunKey]) -> list[Settled]:
        """Read locked runs to score them afresh, which also decides their jobs afresh."""
        await repository.clear_fast_jobs(self._connection, keys)
        found = await repository.read_runs(self._connection, keys)
        observations = await stored.observe(self._connection, [run for run, _ in found])
        return [(seen, at) for seen, (_, at) in zip(observations, found, strict=True)]

    async def _score(self, runs: Sequence[Settled], *, slow: Collection[RunKey]) -> None:
        if not runs:
            return
        scoring = Scoring(self._now, await stored.watermark(self._connection))
        applied = {seen.run.agent for seen, _ in runs} & self._definitions.keys()
        checks = {agent: checks_of(self._definitions[agent]) for agent in applied}
        abandoned = []
        for seen, at in runs:
            run = seen.run
            if run.agent not in applied:
                scoring.postpone(run, at)
                continue
            if run.status == "running":
                deadline = at + duration(self._definitions[run.agent].execution.abandon_after)
                if scoring.watermark < deadline:
                    scoring.postpone(run, deadline)
                    continue
                seen = structs.replace(seen, run=structs.replace(run, status="abandoned"))
                abandoned.append(seen.run)
            scoring.consider(seen, at, checks[run.agent], slow=RunKey.of(run) in slow)
        await repository.overwrite_runs(self._connection, abandoned, self._now)
        await repository.store_scoring(self._connection, scoring)
        self.counts.runs += abandoned
        self.counts.scores += scoring.scores


def _best_records(runs: Iterable[Run]) -> dict[RunKey, Run]:
    best: dict[RunKey, Run] = {}
    for run in runs:
        key = RunKey.of(run)
        if key not in best or outranks(run, best[key]):
            best[key] = run
    return best
