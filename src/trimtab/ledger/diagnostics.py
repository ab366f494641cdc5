"""Facts about a connection to PostgreSQL, for `trimtab doctor`."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

_LINK = text(
    "SELECT ssl, host(inet_server_addr()), clock_timestamp() "
    "FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
)


class Link(NamedTuple):
    """A connection, as the server sees it. One over a Unix socket has no address."""

    tls: bool
    address: str | None
    clock: datetime


async def link(connection: AsyncConnection) -> Link:
    return Link(*(await connection.execute(_LINK)).one())
