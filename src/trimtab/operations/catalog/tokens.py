"""Operations on tokens. They need an admin whose own scope has no limit."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

from trimtab.auth import tokens
from trimtab.auth.grants import Grant, PersonName, Role
from trimtab.errors import OperationError
from trimtab.ledger.pagination import Page
from trimtab.ledger.scope import Scope
from trimtab.operations.local import LocalOperations
from trimtab.operations.operation import Limit, operation
from trimtab.schemas import limits
from trimtab.schemas.fields import Name, Tenant
from trimtab.schemas.quantities import Duration, duration


@operation("GET", "/me")
async def show_grant(local: LocalOperations) -> Grant:
    """Show your own name, role and scope."""
    return local.grant


@operation("POST", "/tokens", "admin")
async def create_token(
    local: LocalOperations,
    *,
    name: PersonName,
    role: Role,
    agents: Annotated[tuple[Name, ...], Meta(max_length=1000)] = (),
    tenants: Annotated[tuple[Tenant, ...], Meta(max_length=1000)] = (),
    expires: Duration | None = None,
) -> tokens.Issued:
    """Issue a token. Its secret is in this answer alone."""
    _require_all(local.grant)
    if role == "agent" and (tenants or not 0 < len(agents) <= limits.TOKEN_AGENTS):
        # Feedback and steps do not name their tenant, so a limit on tenants could not be kept.
        raise OperationError(
            f"An agent's token must name 1 to {limits.TOKEN_AGENTS} agents, and no tenant."
        )
    grant = Grant(name=name, role=role, scope=Scope(agents=agents, tenants=tenants))
    lifetime = None if expires is None else duration(expires)
    async with local.ledger() as connection:
        return await tokens.issue(connection, grant, datetime.now(UTC), lifetime)


@operation("GET", "/tokens", "admin")
async def list_tokens(
    local: LocalOperations, *, cursor: str | None = None, limit: Limit = 50
) -> Page[tokens.Token]:
    """List tokens, newest first."""
    _require_all(local.grant)
    async with local.ledger() as connection:
        return await tokens.listed(connection, cursor, limit)


@operation("DELETE", "/tokens/{token}", "admin")
async def revoke_token(local: LocalOperations, *, token: str) -> tokens.Token:
    """Revoke a token by its id. Browsers that signed in with it are signed out."""
    _require_all(local.grant)
    async with local.ledger() as connection:
        return await tokens.revoke(connection, token, datetime.now(UTC))


def _require_all(grant: Grant) -> None:
    grant.require_agent(None)
    grant.require_tenant(None)
