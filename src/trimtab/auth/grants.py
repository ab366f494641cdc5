"""Roles, and the grant that says what a caller may see and do."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, structs

from trimtab.errors import ForbiddenError
from trimtab.ledger.scope import EVERYTHING, Scope

Role = Literal["agent", "viewer", "approver", "admin"]
"""An agent may use the gateway alone. Each of the others may do all that the one before it may."""

PersonName = Annotated[str, Meta(pattern=r"^\S(.*\S)?\Z", max_length=200)]


class Grant(Struct, frozen=True, kw_only=True):
    """A person, or a program, with what they may see and do."""

    name: str
    role: Role
    scope: Scope = EVERYTHING

    def has_role(self, role: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(role)

    def require_role(self, role: Role) -> None:
        if not self.has_role(role):
            raise ForbiddenError(f"This needs the role {role}, and yours is {self.role}.")

    def require_agent(self, agent: str | None) -> None:
        """Raise ForbiddenError unless the agent is in scope. None asks for every agent."""
        if not self.scope.has_agent(agent):
            raise ForbiddenError(f"Your access is only to the agents {_listed(self.scope.agents)}.")

    def require_tenant(self, tenant: str | None) -> None:
        """Raise ForbiddenError unless the tenant is in scope. None asks for every tenant."""
        if not self.scope.has_tenant(tenant):
            names = _listed(self.scope.tenants)
            raise ForbiddenError(f"Your access is only to the tenants {names}.")

    def narrowed(self, agent: str | None, tenant: str | None = None) -> Scope:
        """The scope, cut down to one agent and one tenant where they are named."""
        scope = self.scope
        if agent is not None:
            self.require_agent(agent)
            scope = structs.replace(scope, agents=(agent,))
        if tenant is not None:
            self.require_tenant(tenant)
            scope = structs.replace(scope, tenants=(tenant,))
        return scope


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f'"{name}"' for name in names)
