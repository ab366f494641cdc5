"""A service's record of the erasures that it has been told of, and has finished."""

from msgspec import structs
from sqlalchemy import Table, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.schemas.erasures import Erasure


async def note(connection: AsyncConnection, erasures: Table, erasure: Erasure) -> None:
    statement = insert(erasures).values(structs.asdict(erasure))
    await connection.execute(statement.on_conflict_do_nothing())


async def finish(connection: AsyncConnection, erasures: Table, erasure_id: str) -> None:
    statement = update(erasures).where(erasures.c.id == erasure_id)
    await connection.execute(statement.values(done_at=func.now()))


async def is_finished(connection: AsyncConnection, erasures: Table, erasure_id: str) -> bool:
    return bool(await connection.scalar(select(erasures.c.done_at).filter_by(id=erasure_id)))
