"""Counts what a transaction stored for the first time."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field

from trimtab.schemas.runs import Run
from trimtab.schemas.scores import Score
from trimtab.service import metrics


@dataclass
class BatchCounts:
    """Count it after the commit. A redelivery or a retry then adds nothing, on any replica."""

    runs: list[Run] = field(default_factory=list)
    scores: list[tuple[str, Score]] = field(default_factory=list)
    drops: list[tuple[str, int]] = field(default_factory=list)

    def count(self, applied: Container[str]) -> None:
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
