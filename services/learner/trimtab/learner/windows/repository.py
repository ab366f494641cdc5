"""Keeps windows in the ledger, where, unlike in a Faust table, a redelivery can change nothing."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import func
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner import tables
from trimtab.learner.windows.sums import Sums, Window, changes
from trimtab.ledger import mailbox
from trimtab.ledger.columns import insert_many
from trimtab.promoter.queries import agents
from trimtab.schemas.hashing import digest
from trimtab.schemas.scores import Score, ScoreBatch

_SUMS = "scores", "errors", "total", "squares"


async def apply(
    connection: AsyncConnection, batches: Iterable[ScoreBatch], width_seconds: int
) -> None:
    """Add the batches that are new to their windows, in a fixed number of statements."""
    live = {batch.id: batch for batch in batches if any(score.live for score in batch.scores)}
    scores = defaultdict[str, list[Score]](list)
    for batch_id in await mailbox.first_deliveries(connection, tables.inbox, live):
        scores[live[batch_id].agent] += live[batch_id].scores
    if not scores:
        return
    apart = await agents.per_tenant(connection, scores)
    gained: dict[Window, Sums] = {}
    for agent, found in scores.items():
        gained |= changes(agent, found, width_seconds, per_tenant=agent in apart)
    # In one order, so that two learners cannot deadlock.
    await _add(connection, sorted(gained.items()))


async def _add(connection: AsyncConnection, gains: list[tuple[Window, Sums]]) -> None:
    table = tables.windows
    rows = [_series(window) | {"start": window.start} | vars(sums) for window, sums in gains]
    statement = insert_many(table, rows)
    added = {name: table.c[name] + statement.excluded[name] for name in _SUMS}
    await connection.execute(
        statement.on_conflict_do_update(constraint=table.primary_key, set_=added)
    )

    by_series: dict[tuple[Any, ...], dict[str, Any]] = {}
    for window, sums in gains:
        row = by_series.setdefault(window[:-1], _series(window) | {"scores": 0})
        row |= {"scores": row["scores"] + sums.scores, "latest": window.start}
    table = tables.series
    statement = insert_many(table, list(by_series.values()))
    merged = {
        "scores": table.c.scores + statement.excluded.scores,
        "latest": func.greatest(table.c.latest, statement.excluded.latest),
    }
    await connection.execute(
        statement.on_conflict_do_update(constraint=table.primary_key, set_=merged)
    )


def _series(window: Window) -> dict[str, Any]:
    return {
        "agent": window.agent,
        "verifier": window.verifier,
        "verifier_version": window.verifier_version,
        "tenant": window.tenant,
        "lineup": digest(window.versions),
        "versions": dict(window.versions),
    }
