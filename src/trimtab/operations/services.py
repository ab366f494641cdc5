"""Asks each service that has tables what it has still to do."""

from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.learner.queries import status as learner
from trimtab.promoter.queries import status as promoter
from trimtab.scorer.queries import status as scorer

_STATUS = {"promoter": promoter, "scorer": scorer, "learner": learner}


async def unsent_since(connection: AsyncConnection) -> dict[str, datetime]:
    """For each outbox that holds a message, when its oldest was written."""
    return {
        f"{name}_outbox": since
        for name, status in _STATUS.items()
        if (since := await status.unsent_since(connection))
    }


async def still_erasing(connection: AsyncConnection, erasure_id: str) -> list[str]:
    """The services that have yet to do their part of an erasure."""
    return [
        name
        for name, status in _STATUS.items()
        if not await status.has_erased(connection, erasure_id)
    ]
