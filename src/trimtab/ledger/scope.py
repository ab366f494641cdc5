"""Which agents and tenants a reader may see."""

from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Table

from trimtab.schemas.fields import Name, Tenant


class Scope(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The agents and tenants that a reader may see.

    An empty list stands for all. What is shared belongs to the tenant with the empty name.
    """

    agents: tuple[Name, ...] = ()
    tenants: tuple[Tenant, ...] = ()

    def has(self, record: Any) -> bool:
        """Whether something with an agent and a tenant is within it."""
        return self.has_agent(record.agent) and self.has_tenant(record.tenant)

    def has_agent(self, agent: str | None) -> bool:
        """Whether the agent is in scope. None asks whether every agent is."""
        return not self.agents or agent in self.agents

    def has_tenant(self, tenant: str | None) -> bool:
        """Whether the tenant is in scope. None asks whether every tenant is."""
        return not self.tenants or tenant in self.tenants

    def rows_of(self, table: Table) -> list[ColumnElement[bool]]:
        """Conditions on a table with an agent and a tenant. A row with no agent is about all."""
        agent, tenant = table.c.agent, table.c.tenant
        return [
            *([agent.in_(self.agents) | agent.is_(None)] if self.agents else []),
            *([tenant.in_(self.tenants)] if self.tenants else []),
        ]


EVERYTHING = Scope()
