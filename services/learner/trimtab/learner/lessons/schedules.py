"""Keeps schedules in the ledger, so that they survive restarts and fire once across replicas."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.lessons.due import due_at
from trimtab.learner.tables import schedules, series
from trimtab.ledger.columns import insert_many
from trimtab.promoter.queries import proposals, tenants
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import SHARED
from trimtab.schemas.hashing import digest

LEASE = timedelta(seconds=30)


@dataclass(frozen=True)
class Claim:
    """One lesson that is due. Of two claims on it, only one can be completed."""

    key: LineageKey
    last_at: datetime
    scored: int
    requests: int

    @property
    def lesson_id(self) -> str:
        return digest([self.key, self.last_at])


async def learnable(
    connection: AsyncConnection, definition: Definition, strategy: str | None = None
) -> list[LineageKey]:
    """Every lineage that has a learner, or only those of one strategy."""
    return [
        LineageKey(definition.agent, name, tenant)
        for name in sorted(definition.strategies)
        if strategy in (None, name) and definition.learner(name)
        for tenant in sorted({SHARED, *await _tenants_with_lessons(connection, definition, name)})
    ]


async def _tenants_with_lessons(
    connection: AsyncConnection, definition: Definition, strategy: str
) -> Iterable[str]:
    if not definition.by_tenant(strategy):
        return ()
    if definition.tenancy == "overrides":
        return await tenants.overriding(connection, definition.agent, strategy)
    query = select(series.c.tenant).where(series.c.agent == definition.agent).distinct()
    return (await connection.scalars(query)).all()


async def request(connection: AsyncConnection, keys: Iterable[LineageKey], now: datetime) -> None:
    """Make these lessons due as soon as there is a new run to learn from."""
    if rows := [{**key._asdict(), "last_at": now, "requests": 1} for key in keys]:
        statement = insert_many(schedules, rows).on_conflict_do_update(
            constraint=schedules.primary_key, set_={"requests": schedules.c.requests + 1}
        )
        await connection.execute(statement)


async def due_lessons(
    connection: AsyncConnection, definitions: Mapping[str, Definition], now: datetime
) -> tuple[list[Claim], dict[str, datetime]]:
    """The due lessons that nobody holds, the longest waiting first, and when each agent's next is.

    An agent has no such deadline if only an event can make a lesson due. `lease` a claim before
    running its lesson.
    """
    wanted = {
        key
        for definition in definitions.values()
        for key in await learnable(connection, definition)
    }
    listed = select(schedules).where(schedules.c.agent.in_(definitions))
    rows = {LineageKey.of(row): row for row in await connection.execute(listed)}
    deadlines = {key.agent: now for key in wanted - rows.keys()}
    if new := [{**key._asdict(), "last_at": now} for key in sorted(wanted - rows.keys())]:
        await connection.execute(insert_many(schedules, new).on_conflict_do_nothing())

    scored = await _scored(connection, definitions)
    claims: dict[Claim, str | None] = {}
    for key in sorted(wanted & rows.keys()):
        row, definition = rows[key], definitions[key.agent]
        assert definition.objective is not None
        sources = await tenants.sources(connection, definition, key)
        count = sources.total(scored.get((key.agent, definition.objective.optimize_for), {}))
        # The count falls when the objective becomes another verifier; all its scores are new.
        new_runs = count - row.last_scored if count >= row.last_scored else count
        plan, requested = definition.plan(key.strategy), row.requests > row.answered
        due = due_at(plan, new_runs=new_runs, requested=requested, last_at=row.last_at)
        if due is None:
            continue
        if (free := max(due, row.leased_until or due)) <= now:
            claims[Claim(key, row.last_at, count, row.requests)] = row.last_proposal
        else:
            deadlines[key.agent] = min(free, deadlines.get(key.agent, free))
    # A learner waits while its last proposal is on its way or open: its parent may change.
    pending = await proposals.pending(connection, set(filter(None, claims.values())))
    unpaused = (claim for claim, proposal in claims.items() if proposal not in pending)
    return sorted(unpaused, key=lambda claim: claim.last_at), deadlines


async def lease(connection: AsyncConnection, claim: Claim, now: datetime) -> bool:
    """Take the lesson for `LEASE`. False if another replica holds it, or has completed it."""
    free = schedules.c.leased_until.is_(None) | (schedules.c.leased_until < now)
    return await _update(connection, claim, free, leased_until=now + LEASE)


async def renew(connection: AsyncConnection, claim: Claim, now: datetime) -> None:
    await _update(connection, claim, leased_until=now + LEASE)


async def complete(
    connection: AsyncConnection, claim: Claim, now: datetime, outcome: str, proposal: str | None
) -> bool:
    """Record the lesson's outcome. False if another replica has completed it first."""
    return await _update(
        connection,
        claim,
        last_at=now,
        last_scored=claim.scored,
        last_outcome=outcome,
        last_proposal=proposal,
        answered=claim.requests,
        leased_until=None,
    )


async def _scored(
    connection: AsyncConnection, agents: Iterable[str]
) -> dict[tuple[str, str], dict[str, int]]:
    """For each agent and verifier, how many runs it has scored, by tenant."""
    group = series.c.agent, series.c.verifier, series.c.tenant
    scored: dict[tuple[str, str], dict[str, int]] = {}
    sums = select(*group, func.sum(series.c.scores)).where(series.c.agent.in_(agents))
    totals = await connection.execute(sums.group_by(*group))
    for agent, verifier, tenant, count in totals:
        scored.setdefault((agent, verifier), {})[tenant] = int(count)
    return scored


async def _update(
    connection: AsyncConnection, claim: Claim, *conditions: ColumnElement[bool], **values: Any
) -> bool:
    same_lesson = claim.key.matches(schedules), schedules.c.last_at == claim.last_at
    statement = update(schedules).where(*same_lesson, *conditions).values(**values)
    return await connection.scalar(statement.returning(schedules.c.agent)) is not None
