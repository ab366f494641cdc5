"""Tokens, browser sessions, and the commands whose actor the console has verified."""

from sqlalchemy import Column, Table, Text, func

from trimtab.ledger.columns import Document, Key, Timestamp
from trimtab.ledger.scope import Scope
from trimtab.ledger.tables import metadata

tokens = Table(
    "tokens",
    metadata,
    Column("id", Key, primary_key=True),
    Column("hash", Key, nullable=False, unique=True),
    Column("name", Key, nullable=False),
    Column("role", Text, nullable=False),
    Column("scope", Document(Scope), nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("expires_at", Timestamp),
    Column("revoked_at", Timestamp),
)

# A browser that has signed in. It has the rights of its token, for as long as that is valid.
sessions = Table(
    "sessions",
    metadata,
    Column("hash", Key, primary_key=True),
    Column("token", Key, nullable=False),
    Column("expires_at", Timestamp, nullable=False),
)

# The console's word that it checked the actor of exactly this command.
vouchers = Table(
    "vouchers",
    metadata,
    Column("command", Key, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False, server_default=func.now()),
)
