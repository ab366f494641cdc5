"""Named locks that last until the end of the transaction."""

from sqlalchemy import func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

_END_STALLED = text("""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity AS session
WHERE datname = current_database() AND usename = current_user AND application_name = 'trimtab'
AND state = 'active' AND wait_event_type = 'Client'
AND state_change < now() - make_interval(secs => :seconds)
AND EXISTS (
    SELECT FROM pg_locks WHERE pid = session.pid AND locktype IN ('advisory', 'transactionid')
)""")


async def lock(connection: AsyncConnection, name: str) -> None:
    await connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


async def share(connection: AsyncConnection, name: str) -> None:
    """Take the lock in shared mode, which excludes only `lock`. A waiting `lock` goes first."""
    key = func.hashtextextended(name, 0)
    await connection.execute(select(func.pg_advisory_xact_lock_shared(key)))


async def try_lock(connection: AsyncConnection, name: str) -> bool:
    attempt = func.pg_try_advisory_xact_lock(func.hashtextextended(name, 0))
    return bool(await connection.scalar(select(attempt)))


async def end_stalled(connection: AsyncConnection, seconds: float) -> int:
    """End trimtab's sessions that hold locks, and whose client has stopped within a statement.

    PostgreSQL's own limit covers only one that stops between two. Returns how many there were.
    """
    return len((await connection.execute(_END_STALLED, {"seconds": seconds})).all())
