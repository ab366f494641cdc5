"""Brings a ledger up to date."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger.engine import open_ledger
from trimtab.ledger.locks import lock
from trimtab.settings import Settings


async def migrate(settings: Settings) -> None:
    """Apply the missing migrations, all or none. Any number of processes may call it at once."""
    async with open_ledger(settings, raw_json=False) as engine, engine.begin() as connection:
        await lock(connection, "migrations")
        await connection.run_sync(lambda sync: command.upgrade(_configuration(sync), "head"))


async def is_current(connection: AsyncConnection) -> bool:
    def compare(sync: Connection) -> bool:
        head = ScriptDirectory.from_config(_configuration(sync)).get_current_head()
        return MigrationContext.configure(sync).get_current_revision() == head

    return await connection.run_sync(compare)


def _configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config
