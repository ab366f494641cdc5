"""Metrics that the learner reads from the ledger: open drifts, and the health of skills."""

from collections.abc import Iterable
from functools import partial

from msgspec import structs
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.tables import mining, series
from trimtab.schemas.proposals import Drift
from trimtab.service import metrics
from trimtab.service.connections import Connections
from trimtab.service.metric_refresh import refresh_ledger_metrics
from trimtab.service.snapshot_metrics import Snapshot, Values
from trimtab.skills.activity import Activity

_HEALTH = {
    "reuse_rate": metrics.SKILL_REUSE,
    "steps_per_task": metrics.SKILL_STEPS,
    "success_rate": metrics.SKILL_SUCCESS,
    "patterns_per_run": metrics.SKILL_PATTERNS,
    "tokens_saved": metrics.SKILL_TOKENS,
}


def start(connections: Connections) -> None:
    """Keep them current. Every replica reports all agents, with one query for each group."""
    host, engine = connections.host, connections.engine
    refresh_ledger_metrics(host, engine, "drift", _read_drift)
    refresh_ledger_metrics(host, engine, "skills", partial(_read_skills, connections))


async def _read_drift(connection: AsyncConnection) -> Snapshot:
    drifts = await connection.scalars(select(series.c.drift).where(series.c.drift.is_not(None)))
    return {metrics.DRIFT: drift_series(drifts)}


def drift_series(drifts: Iterable[Drift]) -> Values:
    """One series for each agent and verifier, however many tenants and lineups are drifting."""
    oldest: dict[tuple[str, str], str] = {}
    for drift in sorted(drifts, key=lambda drift: (drift.detected_at, drift.id)):
        versions = ",".join(f"{name}={number}" for name, number in sorted(drift.versions.items()))
        oldest.setdefault((drift.agent, drift.verifier), versions)
    return {(*subject, versions): 1 for subject, versions in oldest.items()}


async def _read_skills(connections: Connections, connection: AsyncConnection) -> Snapshot:
    agents = [name for name, each in connections.definitions().items() if each.skills]
    query = select(mining.c.agent, mining.c.activity).where(mining.c.agent.in_(agents))
    stored = {row.agent: row.activity for row in await connection.execute(query)}
    health = {agent: (stored.get(agent) or Activity()).health for agent in agents}
    return {
        metric: {
            (agent,): value
            for agent, figures in health.items()
            if (value := structs.asdict(figures)[name]) is not None
        }
        for name, metric in _HEALTH.items()
    }
