"""Which tenants have versions of their own, and whose runs may feed a version."""

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.promoter.queries import agents
from trimtab.promoter.queries.agents import LineageKey
from trimtab.runstore.samples import Sources
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import SHARED


async def sources(connection: AsyncConnection, definition: Definition, key: LineageKey) -> Sources:
    if key.tenant == SHARED and definition.tenancy == "overrides":
        return Sources(excluded=await overriding(connection, key.agent, key.strategy))
    return Sources.of(definition, key.tenant)


async def overriding(connection: AsyncConnection, agent: str, strategy: str) -> frozenset[str]:
    """The tenants that are served something of their own."""
    return frozenset(
        lineage.tenant
        for lineage in await agents.lineages(connection, agent)
        if lineage.strategy == strategy
        and lineage.tenant != SHARED
        and not (lineage.follows or lineage.removed)
    )
