"""Connections to the ledger."""

import contextlib
import re
import socket
from collections.abc import AsyncIterator

import asyncpg
from sqlalchemy import exc
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from trimtab.settings import Settings, SettingsError

# The SQLSTATEs with which the same statement may succeed later. Any other would only come again.
_PASSING = (
    "08",  # connection exception
    "25",  # a transaction that timed out, or a server that is read-only during a failover
    "26",  # a prepared statement that a pooler has lost,
    "42P05",  # or has given to another client
    "28",  # the sign-in is refused, as while a password is changed
    "3D",  # the database is missing, as during a restore
    "40",  # deadlock, or serialization failure
    "42P01",  # a table is missing,
    "42501",  # or a privilege: no event is to blame, and an operator can mend either
    "53",  # out of disk, memory or connections
    "55",  # a lock, or an object that is in use
    "57",  # cancelled, or shut down
    "58",  # the server's own I/O
)
# Those of a server that is away: connection exception, too many connections, start or shutdown.
_AWAY = ("08", "53300", "57P")
# Several times as fast as the default. A server that was built without it keeps its own.
_PREFER_LZ4 = """
SELECT set_config(name, 'lz4', false) FROM pg_settings
WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)
"""
_UNREADABLE = (
    "The database's URL cannot be read. Percent-encode its password, "
    "or give that as TRIMTAB_DATABASE_PASSWORD."
)


@contextlib.asynccontextmanager
async def open_ledger(settings: Settings, *, raw_json: bool = True) -> AsyncIterator[AsyncEngine]:
    """A pool of connections to the ledger.

    `raw_json` lets `Document` columns go straight to and from their struct. Migrations need it off,
    since reflection reads JSON from the catalog.
    """
    scheme, _, rest = settings.require("database").partition("://")
    if scheme not in ("postgres", "postgresql", "postgresql+asyncpg"):
        raise SettingsError("The database setting must be a URL that starts with postgresql://.")
    # asyncpg would take the rest of such a password for the host, and name it in its errors.
    if re.match(r"[^/?#]*@[^/?#]*@|[^/?#@]*:(?!\d+/)[^@]*[/?#][^@]*@", rest):
        raise SettingsError(_UNREADABLE)

    async def connect() -> asyncpg.Connection:
        # asyncpg reads the URL itself, so libpq's parameters, such as sslmode, work in it.
        try:
            connection = await asyncpg.connect(
                f"postgresql://{rest}", password=settings.database_password or None, timeout=10
            )
        except asyncpg.ClientConfigurationError as error:
            raise SettingsError(f"The database's URL cannot be used: {error}") from None
        except OSError:  # A certificate that fails its check is a ValueError too.
            raise
        except ValueError:  # Its message may quote the password.
            raise SettingsError(_UNREADABLE) from None
        _keep_alive(connection, round(settings.session_seconds))
        # A paused process must not keep its locks from the one that replaces it.
        idle = round(1000 * settings.stall_seconds)
        await connection.execute(
            f"SET idle_in_transaction_session_timeout = {idle}; SET jit = off;"
            "SET application_name = trimtab"
        )
        await connection.execute(_PREFER_LZ4)
        return connection

    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=connect,
        hide_parameters=True,
        # A connection past the pool's size is opened anew for each use, which is slow.
        pool_size=10,
        max_overflow=5,
        **({"json_serializer": str, "json_deserializer": str} if raw_json else {}),
    )
    try:
        yield engine
    finally:
        await engine.dispose()


def _keep_alive(connection: asyncpg.Connection, seconds: int) -> None:
    """Turn on TCP keep-alive, so that no statement waits for ever on a vanished server.

    Unlike libpq, asyncpg neither does this nor has an option for it.
    """
    stream = connection._transport.get_extra_info("socket")
    if stream.family in (socket.AF_INET, socket.AF_INET6):
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        timing = {"TCP_KEEPIDLE": seconds, "TCP_KEEPINTVL": seconds, "TCP_KEEPCNT": 2}
        for name, value in timing.items():
            if option := getattr(socket, name, None):  # Not every system has each.
                stream.setsockopt(socket.IPPROTO_TCP, option, value)


def is_away(error: BaseException) -> bool:
    """Whether the server is only unreachable for now, unlike with a wrong password."""
    return isinstance(error, OSError) or _sqlstate(error).startswith(_AWAY)


def is_transient(error: BaseException) -> bool:
    """Whether the fault is the ledger's or the network's, so that the same work can be retried."""
    return isinstance(error, OSError) or is_ledger_fault(error)


def is_ledger_fault(error: BaseException) -> bool:
    """Whether the database, or the connection to it, failed a statement that can succeed later."""
    if isinstance(error, exc.DBAPIError | asyncpg.PostgresError):
        state = _sqlstate(error)
        # The driver drops a statement that a migration has outdated, and prepares it anew.
        outdated = type(getattr(error, "orig", error)).__name__ == "InvalidCachedStatementError"
        return outdated or not state or state.startswith(_PASSING)
    return isinstance(
        error, exc.TimeoutError | asyncpg.InterfaceError | asyncpg.InternalClientError
    )


def _sqlstate(error: BaseException) -> str:
    return str(getattr(getattr(error, "orig", error), "sqlstate", None) or "")
