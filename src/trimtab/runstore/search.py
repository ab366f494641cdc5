"""Finds runs, newest first, at a cost that does not grow with the ledger.

An index gives the candidates in order. Versions and scores have no index, so one call examines
a bounded number of candidates, and its cursor says where to go on.
"""

from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    FromClause,
    Row,
    Text,
    exists,
    func,
    literal,
    select,
    text,
    true,
    tuple_,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger.pagination import Page, from_cursor, to_cursor
from trimtab.ledger.scope import Scope
from trimtab.runstore import runs as stored
from trimtab.runstore.tables import runs, scores
from trimtab.schemas.fields import SHARED
from trimtab.schemas.runs import Run, Status

_ORDER = runs.c.started_at, runs.c.id, runs.c.agent
_STRIDES = 250, 750, 2000


class Served(Struct, frozen=True):
    """A strategy's version. A long search skips the runs that started after `until`."""

    strategy: str
    version: int
    until: datetime | None = None


class Scored(Struct, frozen=True):
    verifier: str
    at_least: float | None
    at_most: float | None


class Search(Struct, frozen=True, kw_only=True):
    scope: Scope
    status: Status | None = None
    evaluations: bool = False
    served: Served | None = None
    scored: Scored | None = None


async def find(
    connection: AsyncConnection, search: Search, cursor: str | None, limit: int
) -> Page[Run]:
    """A page of the runs that match. It may be short, or empty, and still have a next."""
    position = from_cursor(cursor, _ORDER) if cursor else None
    found: list[Row[Any]] = []
    for stride in _STRIDES if search.served or search.scored else (limit + 1,):
        candidates = await _candidates(connection, search, position, stride)
        found += await _matching(connection, search, candidates)
        if len(found) > limit:
            position = tuple(found[limit - 1])
            break
        if len(candidates) < stride:
            position = None
            break
        position = tuple(candidates[-1])
        if (until := search.served and search.served.until) and until < position[0]:
            position = until, "", ""
    keys = [stored.RunKey(row.id, row.agent) for row in found[:limit]]
    by_key = {stored.RunKey.of(run): run for run in await stored.fetch(connection, keys)}
    return Page([by_key[key] for key in keys], to_cursor(position) if position else None)


async def _candidates(
    connection: AsyncConnection, search: Search, before: tuple[Any, ...] | None, count: int
) -> list[Row[Any]]:
    agents, tenants = _agents(search.scope), search.scope.tenants
    conditions: list[Any] = [
        runs.c.agent == agents.c.agent,
        runs.c.status == search.status if search.status else runs.c.status.is_not(None),
        runs.c.evaluation.is_not(None) if search.evaluations else runs.c.evaluation.is_(None),
    ]
    # A partial index is used only where the query spells out its condition.
    if search.status not in (None, "succeeded"):
        conditions.append(text("status <> 'succeeded'"))
    if tenants:
        conditions.append(runs.c.tenant.in_(tenants))
    if tenants and SHARED not in tenants:
        conditions.append(text("tenant <> ''"))
    if before:
        conditions += runs.c.started_at <= before[0], tuple_(*_ORDER) < before
    newest = select(*_ORDER).where(*conditions).order_by(*(c.desc() for c in _ORDER[:2]))
    each = newest.limit(count).lateral()
    query = select(each).select_from(agents.join(each, true()))
    return list(await connection.execute(query.order_by(*(c.desc() for c in each.c)).limit(count)))


def _agents(scope: Scope) -> FromClause:
    """Those in scope, or all that have runs, found with one step through the index for each."""
    if scope.agents:
        return select(
            func.unnest(literal(list(scope.agents), ARRAY(Text))).label("agent")
        ).subquery()
    seen = select(func.min(runs.c.agent).label("agent")).cte(recursive=True)
    following = select(func.min(runs.c.agent)).where(runs.c.agent > seen.c.agent)
    return seen.union_all(select(following.scalar_subquery()).where(seen.c.agent.is_not(None)))


async def _matching(
    connection: AsyncConnection, search: Search, candidates: list[Row[Any]]
) -> list[Row[Any]]:
    conditions: list[ColumnElement[bool]] = []
    if served := search.served:
        version = runs.c.record[("strategies", served.strategy, "version")].as_string()
        conditions.append(version == str(served.version))
    if scored := search.scored:
        conditions.append(
            exists().where(
                scores.c.run_id == runs.c.id,
                scores.c.agent == runs.c.agent,
                scores.c.verifier == scored.verifier,
                scores.c.value.is_not(None),
                true() if scored.at_least is None else scores.c.value >= scored.at_least,
                true() if scored.at_most is None else scores.c.value <= scored.at_most,
            )
        )
    if not (conditions and candidates):
        return candidates
    keys = [stored.RunKey(row.id, row.agent) for row in candidates]
    query = select(runs.c.id, runs.c.agent).where(stored.of_runs(runs, keys), *conditions)
    matches = {tuple(row) for row in await connection.execute(query)}
    return [row for row in candidates if (row.id, row.agent) in matches]
