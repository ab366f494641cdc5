"""Reads an agent's skills."""

from datetime import datetime
from typing import Any

from sqlalchemy import Row, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.kinds.skill import NAME, parse
from trimtab.promoter.queries import agents, proposals
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import Lineage
from trimtab.promoter.tables import decisions, versions
from trimtab.schemas.fields import SHARED
from trimtab.schemas.hashing import digest
from trimtab.skills.activity import Activity
from trimtab.skills.inventory import AgentSkill

_IS_SKILL = versions.c.kind == NAME
_HAS_CONTENT = versions.c.content.is_not(None) & (versions.c.hash != digest({}))


async def created(connection: AsyncConnection, agent: str) -> list[datetime]:
    """When each of the agent's skills was first proposed."""
    query = select(func.min(versions.c.created_at)).group_by(versions.c.strategy)
    return list(await connection.scalars(query.where(versions.c.agent == agent, _IS_SKILL)))


async def agent_skills(connection: AsyncConnection, agent: str, seen: Activity) -> list[AgentSkill]:
    """The skills that all tenants share, by name."""
    lineages = [
        lineage
        for lineage in await agents.lineages(connection, agent)
        if (lineage.kind, lineage.tenant, lineage.removed) == (NAME, SHARED, False)
    ]
    if not lineages:
        return []
    unsettled = await proposals.proposals(connection, agent=agent, phases=proposals.UNSETTLED)
    waiting = {LineageKey.of(p): p.id for p in unsettled if p.phase.status == "open"}
    latest = await _latest(connection, agent)
    consents = await _acknowledgements(connection, agent)

    def agent_skill(lineage: Lineage) -> AgentSkill | None:
        row = latest.get(lineage.strategy)
        if row is None or (skill := parse(row.content)) is None:
            return None
        return AgentSkill(
            skill=skill,
            version=lineage.active,
            serving=row.number == lineage.active,
            since=lineage.changed_at,
            open_proposal=waiting.get(LineageKey.of(lineage)),
            uses=seen.of(skill.name, row.number),
            acknowledged=consents.get((lineage.strategy, lineage.active), ()),
        )

    return list(filter(None, map(agent_skill, lineages)))


async def _latest(connection: AsyncConnection, agent: str) -> dict[str, Row[Any]]:
    """Each skill's active version or, if that is empty, its latest that is not."""
    order = versions.c.status != "active", versions.c.number.desc()
    rank = func.row_number().over(partition_by=versions.c.strategy, order_by=order).label("rank")
    ranked = (
        select(versions.c.strategy, versions.c.number, versions.c.content, rank)
        .where(versions.c.agent == agent, versions.c.tenant == SHARED, _IS_SKILL, _HAS_CONTENT)
        .subquery()
    )
    rows = await connection.execute(select(ranked).where(ranked.c.rank == 1))
    return {row.strategy: row for row in rows}


async def _acknowledgements(
    connection: AsyncConnection, agent: str
) -> dict[tuple[str, int], tuple[str, ...]]:
    query = select(decisions.c.record).where(
        decisions.c.agent == agent, decisions.c.kind == "share_acknowledged"
    )
    found: dict[tuple[str, int], tuple[str, ...]] = {}
    for decision in await connection.scalars(query):
        key = decision.strategy, decision.version
        found[key] = (*found.get(key, ()), decision.receiver)
    return found
