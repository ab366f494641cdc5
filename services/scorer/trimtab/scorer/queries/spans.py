"""Reads the spans that wait for their runs."""

from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.scorer.tables import spans


async def held_since(connection: AsyncConnection, agent: str) -> datetime | None:
    """The earliest start among an agent's runs that have arrived only in part."""
    query = select(func.min(spans.c.started_at)).where(spans.c.agent == agent)
    earliest: datetime | None = await connection.scalar(query)
    return earliest
