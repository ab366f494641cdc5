"""What the scorer has still to send, and to erase."""

from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger import mailbox
from trimtab.runstore import erasure
from trimtab.scorer import tables


async def unsent_since(connection: AsyncConnection) -> datetime | None:
    return await mailbox.unsent_since(connection, tables.outbox)


async def has_erased(connection: AsyncConnection, erasure_id: str) -> bool:
    return await erasure.is_finished(connection, erasure_id)
