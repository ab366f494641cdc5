"""Finds sample runs for a drift, and the release, model or label that accounts for it."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import structs
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.evidence import attribution
from trimtab.evidence.measure import Measure
from trimtab.learner.drift import scored_runs
from trimtab.learner.drift.scored_runs import Scored, Series
from trimtab.schemas.proposals import Drift

_RUNS_PER_SIDE = 2000
_SAMPLES = 5
_CAUSES = 3


async def explain(
    connection: AsyncConnection, measure: Measure, series: Series, drift: Drift
) -> Drift:
    """The drift with its samples and causes, from the runs nearest to its onset on each side."""
    before = await scored_runs.latest(connection, series, until=drift.onset, most=_RUNS_PER_SIDE)
    after = await scored_runs.earliest(connection, series, since=drift.onset, most=_RUNS_PER_SIDE)
    worst = sorted(after, key=lambda scored: measure.sign * scored[1])[:_SAMPLES]
    return structs.replace(
        drift,
        sample_runs=tuple(run.id for run, _ in worst),
        causes=tuple(attribution.explain(measure, _slices(before, after))[:_CAUSES]),
    )


def _slices(before: Scored, after: Scored) -> Iterator[attribution.Slice]:
    labels = {name for run, _ in before + after for name in run.labels}
    values: dict[tuple[str, str], tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for side, scored in enumerate((before, after)):
        for run, score in scored:
            facts = {f"label.{name}": run.labels.get(name) for name in labels}
            for dimension, value in ({"release": run.release, "model": run.model} | facts).items():
                values[dimension, value or "(none)"][side].append(score)
    for (dimension, value), (earlier, later) in values.items():
        yield attribution.Slice(
            dimension, value, len(earlier), sum(earlier), len(later), sum(later)
        )
