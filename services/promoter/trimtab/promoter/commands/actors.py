"""Establishes who sent a command. What the command says of that is only a claim."""

from msgspec import structs
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.auth import verified_actors
from trimtab.schemas.commands import Actor, Command


async def attributed(connection: AsyncConnection, command: Command) -> Command:
    """The command with its actor as the audit log will have it: never the system."""
    claimed = command.actor
    actor = Actor(
        name=claimed.name,
        role="approver" if claimed.role == "system" else claimed.role,
        verified=await verified_actors.is_verified(connection, command),
    )
    return structs.replace(command, actor=actor)
