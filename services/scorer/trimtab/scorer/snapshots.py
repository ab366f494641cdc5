"""The scorer's readings: recent scores by arm, and the processes that serve each agent."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from sqlalchemy import Select, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.promoter.queries import agents
from trimtab.runstore import runs as stored
from trimtab.runstore.tables import exposures, runs, scores
from trimtab.schemas.fields import PRODUCTION
from trimtab.schemas.quantities import duration, fraction
from trimtab.schemas.verifiers import JudgeVerifier, Verifier
from trimtab.scorer.queries import instances
from trimtab.service import metrics
from trimtab.service.snapshot_metrics import Readings

# A sample costs the same at any volume.
_SAMPLE = 500
_LARGEST_SAMPLE = 10_000
_SPAN = timedelta(hours=1)
_ARMS = {True: "candidate", False: "control", None: "none"}


async def of_scores(connection: AsyncConnection) -> Readings:
    """Over the latest runs that have had their time to be scored."""
    watermark = await stored.watermark(connection)
    sampled, means, coverage = {}, {}, {}
    for state in await agents.agents(connection):
        agent = state.definition.agent
        lineages = await agents.lineages(connection, agent)
        experiments = [lineage.experiment.id for lineage in lineages if lineage.experiment]
        for name, verifier in state.definition.verifiers.items():
            if not (share := _share(verifier)):
                continue
            query = _by_arm(agent, name, verifier, experiments, watermark)
            for candidate, count, scored, mean in await connection.execute(query):
                labels: tuple[str, ...] = agent, name, _ARMS[candidate]
                sampled[labels] = count * share
                coverage[labels] = min(1.0, scored / sampled[labels])
                if mean is not None:
                    means[labels] = mean
    return {
        metrics.SAMPLED_RUNS: sampled,
        metrics.SCORE_MEAN: means,
        metrics.COVERAGE: coverage,
        metrics.WATERMARK: {} if watermark == stored.NEVER else {(): watermark.timestamp()},
    }


async def of_instances(connection: AsyncConnection) -> Readings:
    counts: dict[tuple[str, ...], float] = {}
    delays: dict[tuple[str, ...], float] = {}
    for state in await agents.agents(connection):
        agent = state.definition.agent
        reports = await instances.reporting(connection, agent, datetime.now(UTC))
        reports = [report for report in reports if report.environment == PRODUCTION]
        lineages = await agents.lineages(connection, agent) if reports else []
        found = Counter(instance.state for instance in instances.judge(reports, lineages))
        counts |= {(agent, name): found[name] for name in get_args(instances.State)}
        if seconds := [r.reload_seconds for r in reports if r.reload_seconds is not None]:
            delays[agent,] = max(seconds)
    return {metrics.INSTANCES: counts, metrics.ACTIVATION_DELAY: delays}


def _share(verifier: Verifier) -> float:
    """The share of live runs that it looks at."""
    return fraction(verifier.sample) if isinstance(verifier, JudgeVerifier) else 1.0


def _by_arm(
    agent: str, name: str, verifier: Verifier, experiments: Sequence[str], watermark: datetime
) -> Select[Any, int, int, Any]:
    """A run in the candidate arm of any of the experiments counts as a candidate's.

    Any version of the verifier covers a run, but only today's enters the mean.
    """
    matured_by = watermark - duration(verifier.matures)
    latest = (
        select(runs.c.id)
        .where(runs.c.agent == agent, runs.c.live, runs.c.status != "running")
        .where(runs.c.started_at.between(matured_by - _SPAN, matured_by))
        .order_by(runs.c.started_at.desc())
        .limit(min(_LARGEST_SAMPLE, round(_SAMPLE / _share(verifier))))
        .subquery()
    )
    candidate = select(func.bool_or(exposures.c.candidate)).where(
        exposures.c.experiment.in_(experiments), exposures.c.run_id == latest.c.id
    )
    value = select(scores.c.value).where(
        scores.c.run_id == latest.c.id, scores.c.agent == agent, scores.c.verifier == name
    )
    current = value.where(scores.c.verifier_version == verifier.fingerprint)
    columns = {"candidate": candidate, "value": value, "current": current}
    sample = select(*(query.scalar_subquery().label(label) for label, query in columns.items()))
    each = sample.select_from(latest).subquery().c
    totals = func.count(), func.count(each.value), func.avg(each.current)
    return select(each.candidate, *totals).group_by(each.candidate)
