"""Which tenants have versions of their own, and whose runs may feed a version."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.promoter.queries import agents
from trimtab.promoter.queries.agents import LineageKey
from trimtab.runstore.tables import runs
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import SHARED


class Sources(NamedTuple):
    """The tenants whose runs a version may be learned from: `only` one, or all but `excluded`."""

    only: str | None = None
    excluded: frozenset[str] = frozenset()

    @classmethod
    def of(cls, definition: Definition, tenant: str) -> "Sources":
        """For a strategy that no tenant overrides."""
        private = tenant != SHARED or definition.tenancy == "per_tenant"
        return cls(only=tenant if private else None)

    def admit(self, tenant: str) -> bool:
        return self.only in (None, tenant) and tenant not in self.excluded

    def total(self, by_tenant: Mapping[str, int]) -> int:
        if self.only is not None:
            return by_tenant.get(self.only, 0)
        return sum(count for tenant, count in by_tenant.items() if self.admit(tenant))

    @property
    def condition(self) -> ColumnElement[bool]:
        """`admit`, as a condition on `runs`."""
        tenant = runs.c.tenant
        return tenant.not_in(sorted(self.excluded)) if self.only is None else tenant == self.only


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
