"""The learner's readings: open drifts, and the health of skills."""

from collections.abc import Iterable

from msgspec import structs
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.queries import mining
from trimtab.learner.tables import series
from trimtab.promoter.queries import agents
from trimtab.schemas.proposals import Drift
from trimtab.service import metrics
from trimtab.service.snapshot_metrics import Readings, Values

_HEALTH = {
    "reuse_rate": metrics.SKILL_REUSE,
    "steps_per_task": metrics.SKILL_STEPS,
    "success_rate": metrics.SKILL_SUCCESS,
    "patterns_per_run": metrics.SKILL_PATTERNS,
    "tokens_saved": metrics.SKILL_TOKENS,
}


async def of_drift(connection: AsyncConnection) -> Readings:
    drifts = await connection.scalars(select(series.c.drift).where(series.c.drift.is_not(None)))
    return {metrics.DRIFT: drift_series(drifts)}


def drift_series(drifts: Iterable[Drift]) -> Values:
    """One series for each agent and verifier, however many tenants and lineups are drifting."""
    oldest: dict[tuple[str, str], str] = {}
    for drift in sorted(drifts, key=lambda drift: (drift.detected_at, drift.id)):
        versions = ",".join(f"{name}={number}" for name, number in sorted(drift.versions.items()))
        oldest.setdefault((drift.agent, drift.verifier), versions)
    return {(*subject, versions): 1 for subject, versions in oldest.items()}


async def of_skills(connection: AsyncConnection) -> Readings:
    health = {
        state.definition.agent: (await mining.activity(connection, state.definition.agent)).health
        for state in await agents.agents(connection)
        if state.definition.skills
    }
    return {
        reading: {
            (agent,): value
            for agent, figures in health.items()
            if (value := structs.asdict(figures)[name]) is not None
        }
        for name, reading in _HEALTH.items()
    }
