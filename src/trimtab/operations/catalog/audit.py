"""Operations on the audit log, and on drift."""

from trimtab.ledger.pagination import Page
from trimtab.operations import lookup
from trimtab.operations.local import LocalOperations
from trimtab.operations.operation import Limit, operation
from trimtab.operations.reports.views import Answer
from trimtab.promoter.queries import listings
from trimtab.schemas import commands
from trimtab.schemas.decisions import Decision, DecisionKind
from trimtab.schemas.fields import Tenant, Time
from trimtab.schemas.proposals import Drift


@operation("GET", "/decisions")
async def list_decisions(
    local: LocalOperations,
    *,
    agent: str | None = None,
    tenant: Tenant | None = None,
    actor: str | None = None,
    cause: str | None = None,
    kind: tuple[DecisionKind, ...] = (),
    since: Time | None = None,
    until: Time | None = None,
    cursor: str | None = None,
    limit: Limit = 50,
) -> Page[Decision]:
    """List decisions, newest first. An agent's include those about all agents."""
    scope = await local.scope(agent, tenant)
    async with local.ledger() as connection:
        return await listings.decisions(
            connection,
            scope,
            cursor,
            limit,
            actor=actor,
            cause=cause,
            kinds=kind,
            since=since,
            until=until,
        )


@operation("GET", "/drifts")
async def list_drifts(
    local: LocalOperations,
    *,
    agent: str | None = None,
    cursor: str | None = None,
    limit: Limit = 20,
) -> Page[Drift]:
    """List drifts, newest first, each with what accounts for it."""
    scope = await local.scope(agent)
    async with local.ledger() as connection:
        return await listings.drifts(connection, scope, cursor, limit)


@operation("POST", "/drifts/{drift}/accept")
async def accept_drift(local: LocalOperations, *, drift: str, reason: str = "") -> Answer:
    """End a drift, and learn a new baseline from the runs to come."""
    async with local.ledger() as connection:
        found = await lookup.drift(connection, drift, local.grant.scope)
    return await local.command(
        commands.AcceptDrift, agent=found.agent, drift=found.id, reason=reason
    )
