"""Access tokens, and the browser sessions opened with them. Only a secret's hash is stored."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, Row, delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.auth.grants import Grant, Role
from trimtab.auth.tables import sessions, tokens
from trimtab.errors import NotFoundError, UnknownError
from trimtab.ledger.pagination import Page, page
from trimtab.ledger.scope import Scope

SESSION = timedelta(hours=12)

_OF_A_PERSON = tokens.c.role != "agent"


class Token(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    role: Role
    scope: Scope
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None = None


class Issued(Struct, frozen=True, kw_only=True):
    """A new token with its secret, which cannot be shown again."""

    token: Token
    secret: str


async def issue(
    connection: AsyncConnection, grant: Grant, now: datetime, lifetime: timedelta | None
) -> Issued:
    secret = f"trimtab_{secrets.token_urlsafe(24)}"
    token = Token(
        id=secrets.token_hex(6),
        **structs.asdict(grant),
        created_at=now,
        expires_at=None if lifetime is None else now + lifetime,
    )
    await connection.execute(insert(tokens).values(**structs.asdict(token), hash=_hash(secret)))
    return Issued(token=token, secret=secret)


async def listed(connection: AsyncConnection, cursor: str | None, limit: int) -> Page[Token]:
    order = tokens.c.created_at, tokens.c.id
    found = await page(connection, select(tokens), order, cursor, limit)
    return Page([_token(row) for row in found.items], found.next)


async def revoke(connection: AsyncConnection, token_id: str, now: datetime) -> Token:
    statement = update(tokens).values(revoked_at=func.coalesce(tokens.c.revoked_at, now))
    rows = await connection.execute(statement.where(tokens.c.id == token_id).returning(tokens))
    if row := rows.first():
        return _token(row)
    raise NotFoundError(f'There is no token "{token_id}". See `trimtab tokens list`.')


async def grant_of_bearer(engine: AsyncEngine, authorization: str, now: datetime) -> Grant:
    """The grant of the token in an `Authorization` header. Raises UnknownError."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise UnknownError("Send a token, as `Authorization: Bearer TOKEN`.")
    async with engine.connect() as connection:
        grant = await _grant(connection, tokens.c.hash == _hash(secret.strip()), now)
    if grant is None:
        raise UnknownError("The token is unknown, expired or revoked.")
    return grant


async def grant_of_name(connection: AsyncConnection, name: str, now: datetime) -> Grant | None:
    """The grant of the newest valid token that was issued to a person of this name."""
    return await _grant(connection, (tokens.c.name == name) & _OF_A_PERSON, now)


async def grant_of_session(connection: AsyncConnection, secret: str, now: datetime) -> Grant | None:
    current = sessions.c.hash == _hash(secret), sessions.c.expires_at > now
    return await _grant(connection, tokens.c.id.in_(select(sessions.c.token).where(*current)), now)


async def start_session(connection: AsyncConnection, secret: str, now: datetime) -> str | None:
    """Open a session and return its secret. None if the token is invalid, or an agent's."""
    query = select(tokens.c.id).where(tokens.c.hash == _hash(secret), _OF_A_PERSON, _valid(now))
    if (token_id := await connection.scalar(query)) is None:
        return None
    await connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
    session = secrets.token_urlsafe(32)
    await connection.execute(
        insert(sessions).values(hash=_hash(session), token=token_id, expires_at=now + SESSION)
    )
    return session


async def end_session(connection: AsyncConnection, secret: str) -> None:
    await connection.execute(delete(sessions).where(sessions.c.hash == _hash(secret)))


async def _grant(
    connection: AsyncConnection, which: ColumnElement[bool], now: datetime
) -> Grant | None:
    query = select(tokens).where(which, _valid(now)).order_by(tokens.c.created_at.desc())
    row = (await connection.execute(query.limit(1))).first()
    return None if row is None else Grant(name=row.name, role=row.role, scope=row.scope)


def _valid(now: datetime) -> ColumnElement[bool]:
    unexpired = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > now)
    return tokens.c.revoked_at.is_(None) & unexpired


def _token(row: Row[Any]) -> Token:
    return Token(**{name: getattr(row, name) for name in Token.__struct_fields__})


def _hash(secret: str) -> str:
    """A secret has at least 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
