"""The link that signs the owner of a local stack in to its console."""

import asyncio
from datetime import UTC, datetime, timedelta

from msgspec import structs
from rich.console import RenderableType

from trimtab.auth import tokens
from trimtab.auth.grants import Grant
from trimtab.cli import session, terminal
from trimtab.ledger.engine import open_ledger
from trimtab.settings import Settings
from trimtab.stack.local import LocalStack

# The link ends up in a terminal's and a browser's history.
_LIFETIME = timedelta(hours=24)


def link(settings: Settings) -> str:
    """A sign-in link to the local stack's console, with a new admin's token in it."""
    status = LocalStack(settings).status()

    async def issue() -> str:
        grant = Grant(name=session.actor(settings), role="admin")
        local = structs.replace(settings, database=status.database or "")
        async with open_ledger(local) as engine, engine.begin() as connection:
            return (await tokens.issue(connection, grant, datetime.now(UTC), _LIFETIME)).secret

    return f"{status.console}/sign-in?token={asyncio.run(issue())}"


def section(address: str | None) -> tuple[str, RenderableType | None]:
    return "Sign in to the console", terminal.text(address, "cyan") if address else None
