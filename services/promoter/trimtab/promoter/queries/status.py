"""What the promoter has still to send, and to erase."""

from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger import mailbox
from trimtab.promoter import tables
from trimtab.runstore import citations


async def unsent_since(connection: AsyncConnection) -> datetime | None:
    return await mailbox.unsent_since(connection, tables.outbox)


async def has_erased(connection: AsyncConnection, erasure_id: str) -> bool:
    return await citations.has_erased(connection, erasure_id)
