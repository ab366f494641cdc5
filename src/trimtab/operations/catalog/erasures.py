"""Operations that erase a unit's or a tenant's content."""

from msgspec import Struct

from trimtab.errors import NotFoundError
from trimtab.operations import services
from trimtab.operations.local import LocalOperations
from trimtab.operations.operation import operation
from trimtab.operations.reports.views import Answer
from trimtab.promoter.queries import listings
from trimtab.runstore.erasure import runs_erased
from trimtab.schemas import commands
from trimtab.schemas.fields import SHARED, Id, Name, Tenant


class ErasureProgress(Struct, frozen=True, kw_only=True):
    """An erasure is complete once no service is `pending`."""

    id: str
    runs: int
    pending: list[str]


@operation("POST", "/agents/{agent}/erasures", role="admin")
async def erase(
    local: LocalOperations,
    *,
    agent: Name,
    unit: Id | None = None,
    tenant: Tenant = SHARED,
    reason: str = "",
) -> Answer:
    """Erase the content of a unit's or a tenant's runs so far, and its copies."""
    local.grant.require_tenant(tenant or None)  # A unit alone is looked for in every tenant.
    return await local.command(commands.Erase, agent=agent, unit=unit, tenant=tenant, reason=reason)


@operation("GET", "/erasures/{erasure}", role="admin")
async def show_erasure(local: LocalOperations, *, erasure: str) -> ErasureProgress:
    """Tell which services have yet to carry out an erasure."""
    async with local.ledger() as connection:
        seen = await listings.decisions(connection, local.grant.scope, None, 1, cause=erasure)
        pending = await services.still_erasing(connection, erasure)
        runs = await runs_erased(connection, erasure)
    if "promoter" in pending or not seen.items:
        raise NotFoundError(f"There is no erasure {erasure}.")
    return ErasureProgress(id=erasure, runs=runs, pending=pending)
