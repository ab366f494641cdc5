"""What the scorer has still to send, and to erase."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger import erasures, mailbox
from trimtab.scorer import tables


async def unsent_since(connection: AsyncConnection) -> datetime | None:
    return await mailbox.unsent_since(connection, tables.outbox)


async def has_erased(connection: AsyncConnection, erasure_id: str) -> bool:
    return await erasures.is_finished(connection, tables.erasures, erasure_id)


async def runs_erased(connection: AsyncConnection, erasure_id: str) -> int:
    return await connection.scalar(select(tables.erasures.c.runs).filter_by(id=erasure_id)) or 0
