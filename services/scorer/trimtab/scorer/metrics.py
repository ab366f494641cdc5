"""The scorer's metrics: counts of what it stores, recent scores, and agents' processes."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import get_args

from msgspec import structs
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.promoter.queries import agents
from trimtab.runstore import recent_scores
from trimtab.runstore.recent_scores import Sample
from trimtab.runstore.runs import NEVER, watermark
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import PRODUCTION
from trimtab.schemas.quantities import duration, fraction
from trimtab.schemas.runs import Run
from trimtab.schemas.scores import Score
from trimtab.schemas.verifiers import JudgeVerifier, Verifier
from trimtab.scorer.queries import instances
from trimtab.service import metrics
from trimtab.service.connections import Connections
from trimtab.service.snapshot_metrics import Snapshot

# A sample costs the same at any volume.
_SAMPLE = 500
_LARGEST_SAMPLE = 10_000


@dataclass
class BatchCounts:
    """What one batch stored for the first time, so that a redelivery counts on no replica."""

    runs: list[Run] = field(default_factory=list)
    scores: list[tuple[str, Score]] = field(default_factory=list)
    drops: list[tuple[str, int]] = field(default_factory=list)

    def report(self, applied: Container[str]) -> None:
        """Add it to the counters. Call this after the commit."""
        self._count_runs(applied)
        outcomes = Counter(
            (agent, score.verifier, "error" if score.result.value is None else "value")
            for agent, score in self.scores
            if score.live and (score.result.value is not None or score.result.error is not None)
        )
        for labels, count in outcomes.items():
            metrics.SCORES.labels(*labels).inc(count)
        for agent, dropped in self.drops:
            metrics.SDK_DROPS.labels(metrics.agent_label(agent, applied)).inc(dropped)

    def _count_runs(self, applied: Container[str]) -> None:
        ended: dict[tuple[str, str], list[Run]] = {}
        for run in self.runs:
            if run.live and run.status != "running":
                agent = metrics.agent_label(run.agent, applied)
                ended.setdefault((agent, run.status), []).append(run)
        for (agent, status), runs in ended.items():
            metrics.RUNS.labels(agent, status).inc(len(runs))
            durations = metrics.RUN_DURATION.labels(agent)
            for run in runs:
                if run.ended_at:
                    durations.observe(max(0, (run.ended_at - run.started_at).total_seconds()))


class ScoreMetrics:
    """Each verifier's mean and coverage over the latest runs that have had time to be scored."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        # Kept, because a verifier's version is a digest that is slow to compute.
        self._samples: dict[str, list[Sample]] = {}
        connections.agents.listeners.append(self._forget)

    async def read(self, connection: AsyncConnection) -> Snapshot:
        at = await watermark(connection)
        experiments = defaultdict(list)
        for experiment in await agents.running_experiments(connection):
            experiments[experiment.agent].append(experiment.id)
        definitions = self._connections.definitions()
        for agent in definitions.keys() - self._samples.keys():
            self._samples[agent] = list(_samples(definitions[agent]))
        samples = [
            structs.replace(sample, experiments=experiments.get(agent, ()))
            for agent in definitions
            for sample in self._samples[agent]
        ]
        expected, means, coverage = {}, {}, {}
        for each in await recent_scores.summarize(connection, samples, at):
            labels: tuple[str, ...] = each.agent, each.verifier, each.arm or "none"
            expected[labels] = each.runs * _share(definitions[each.agent].verifiers[each.verifier])
            coverage[labels] = min(1.0, each.scored / expected[labels])
            if each.mean is not None:
                means[labels] = each.mean
        return {
            metrics.SAMPLED_RUNS: expected,
            metrics.SCORE_MEAN: means,
            metrics.COVERAGE: coverage,
            metrics.WATERMARK: {} if at == NEVER else {(): at.timestamp()},
        }

    def _forget(self, agent: str) -> None:
        self._samples.pop(agent, None)


async def instance_metrics(connections: Connections, connection: AsyncConnection) -> Snapshot:
    """Each agent's processes in production by state, and their longest delay of a reload."""
    applied, states = connections.definitions(), get_args(instances.State)
    reports = defaultdict(list)
    for report in await instances.all_reporting(connection, datetime.now(UTC)):
        if report.environment == PRODUCTION and report.agent in applied:
            reports[report.agent].append(report)
    lineages = await agents.lineages_by_agent(connection, reports)
    counts: dict[tuple[str, ...], float] = {(a, state): 0 for a in applied for state in states}
    delays: dict[tuple[str, ...], float] = {}
    for agent, own in reports.items():
        for instance in instances.with_states(own, lineages.get(agent, ())):
            counts[agent, instance.state] += 1
        if seconds := [r.reload_seconds for r in own if r.reload_seconds is not None]:
            delays[agent,] = max(seconds)
    return {metrics.INSTANCES: counts, metrics.ACTIVATION_DELAY: delays}


def _samples(definition: Definition) -> Iterator[Sample]:
    for name, verifier in definition.verifiers.items():
        if share := _share(verifier):
            yield Sample(
                agent=definition.agent,
                verifier=name,
                version=verifier.fingerprint,
                matures_seconds=duration(verifier.matures).total_seconds(),
                size=min(_LARGEST_SAMPLE, round(_SAMPLE / share)),
            )


def _share(verifier: Verifier) -> float:
    """The share of live runs that it looks at."""
    return fraction(verifier.sample) if isinstance(verifier, JudgeVerifier) else 1.0
