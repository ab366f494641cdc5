"""Deletes old ids from the inbox. The audit log still keeps their requests from acting twice."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.ledger import cutoffs
from trimtab.promoter.tables import decisions, inbox


async def was_decided(connection: AsyncConnection, cause: str) -> bool:
    """Whether the audit log has a decision on this request."""
    return bool(await connection.scalar(select(exists().where(decisions.c.cause == cause))))


async def sweep(engine: AsyncEngine, keep: timedelta) -> bool:
    """Delete a batch of old ids that `was_decided` knows. Returns whether there are more."""
    old = inbox.c.created_at < datetime.now(UTC) - keep
    decided = exists().where(decisions.c.cause == inbox.c.id)
    async with engine.begin() as connection:
        return await cutoffs.delete_some(connection, inbox, old, decided) == cutoffs.BATCH
