import asyncio
import contextlib
from importlib import import_module

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support import plain_kafka as plain
from tests.support.loop import ForkedLoop, sql
from tests.support.serving import served
from tests.support.tables import metadata
from tests.support.waiting import eventually
from trimtab.ledger.engine import open_ledger

for owner in ("auth", "console", "learner", "llm", "promoter", "runstore", "scorer"):
    import_module(f"trimtab.{owner}.tables")  # Adds them to the metadata.

AGENT = {
    "strategies": {"system": {"kind": "prompt", "content": "Write a briefing."}},
    "verifiers": {"completed": {"type": "status"}},
}


def test_the_migrations_build_the_tables_that_the_code_uses(loop):
    async def differences():
        async with (
            open_ledger(loop.settings, raw_json=False) as engine,
            engine.connect() as connection,
        ):
            return await connection.run_sync(
                lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)
            )

    assert asyncio.run(differences()) == []


def test_a_stale_record_on_versions_is_ignored_by_agents_and_overwritten(loop, name):
    kafka = plain.PlainKafka(loop.settings)
    loop.apply(name, AGENT)
    [stale] = eventually(lambda: [r for r in kafka.read("versions") if r["agent"] == name])
    loop.cli("approve", loop.propose(name, "system", "Write a sharp briefing."))

    def epochs():
        return [record["epoch"] for record in kafka.read("versions") if record["agent"] == name]

    eventually(lambda: epochs()[-1] == 2)
    kafka.send("versions", "serving", stale, key=f"{name}/system/")

    assert served(loop.embed(name, AGENT)).version == 2
    eventually(lambda: epochs()[-2:] == [1, 2])


def test_agents_follow_a_ledger_that_was_restored_from_a_backup(own_loop, name):
    loop = own_loop().start("promoter")
    loop.apply(name, AGENT)
    agent = loop.embed(name, AGENT)
    loop.services.stop()
    server, _, database = loop.settings.database.rpartition("/")
    sql(f"{server}/trimtab", f"CREATE DATABASE {database}_backup TEMPLATE {database}")
    loop.start("promoter")
    loop.cli("approve", loop.propose(name, "system", "Write a sharp briefing."))
    eventually(lambda: served(agent).version == 2)

    loop.services.stop()
    sql(f"{server}/trimtab", f"DROP DATABASE {database}")
    sql(f"{server}/trimtab", f"ALTER DATABASE {database}_backup RENAME TO {database}")
    loop.start("promoter")

    eventually(lambda: served(agent).version == 1)
    assert len(loop.decisions(name, "generation_started")) == 1


def test_running_and_restarted_agents_follow_a_local_stack_that_was_wiped(
    own_servers, tmp_path, name
):
    with contextlib.ExitStack() as cleanup:

        def up():
            loop = ForkedLoop(own_servers.start(), tmp_path, prefix="wiped.")
            cleanup.callback(loop.stop)
            loop.start("promoter", "scorer").apply(name, AGENT)
            return loop

        old = up()
        old.cli("approve", old.propose(name, "system", "Write a sharp briefing."))
        running = old.embed(name, AGENT)
        eventually(lambda: served(running).version == 2)
        with running.run(id="before"):
            pass
        assert running.flush(30)
        [cache] = tmp_path.glob("cache/*.json")
        stale = eventually(lambda: b"sharp" in (kept := cache.read_bytes()) and kept)

        old.services.stop()
        own_servers.destroy()
        with running.run(id="meanwhile"):
            pass
        new = up()

        eventually(lambda: served(running).version == 1)
        live = "SELECT id FROM runs WHERE live"
        eventually(lambda: [run_id for [run_id] in new.sql(live)] == ["meanwhile"])
        running.close()
        cache.write_bytes(stale)
        assert served(new.embed(name, AGENT)).version == 1
