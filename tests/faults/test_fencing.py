"""A promoter that is paused until another has replaced it, and then wakes."""

import asyncio
import signal
from itertools import pairwise

import pytest
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from tests.faults import topics
from tests.support.waiting import eventually
from trimtab.bus import clients
from trimtab.ledger.engine import open_ledger
from trimtab.ledger.locks import lock
from trimtab.schemas.catalog import VERSIONS

pytestmark = pytest.mark.long

SETTINGS = {"tick_seconds": 0.5}  # A repair takes ten.


def written(rig, strategy="system"):
    return [r for r in topics.events(rig.settings, VERSIONS) if r.strategy == strategy]


def epochs(rig):
    return [record.epoch for record in written(rig)]


def ledger_epoch(rig):
    return rig.loop.sql("SELECT epoch FROM lineages WHERE strategy = 'system'")[0][0]


def pause_until_replaced(rig, moment, target):
    """Returns once the replacement has published a later epoch than the sleeper knows of."""
    catch = rig.fleet.trap("promoter", moment, target, "pause").wait()
    known = ledger_epoch(rig)
    rig.fleet.start("promoter-2")
    eventually(lambda: epochs(rig)[-1] > known)
    return catch


def test_it_wakes_in_a_transaction_that_its_replacement_has_done_since(own_rig):
    rig = own_rig
    catch = pause_until_replaced(rig, "commit", "lineages")

    rig.fleet.send_signal("promoter", signal.SIGCONT)

    assert rig.fate(catch) == "aborted"
    rig.wait_for_members(2, "promoter")
    rig.wait_for_progress()
    rig.check()


def test_one_that_stops_within_a_statement_loses_its_lock_too(own_rig):
    """The driver prepares a statement in one exchange and runs it in another."""
    rig = own_rig

    async def stall():
        async with open_ledger(rig.settings) as engine, engine.connect() as connection:
            await lock(connection, f"agent/{rig.load.name}")
            driver = (await connection.get_raw_connection()).driver_connection
            await driver.prepare("SELECT 'never run'")
            async with asyncio.timeout(60):
                while not driver.is_closed():
                    await asyncio.sleep(0.1)
            await connection.invalidate()

    def evictions():
        return sum(log.count("of a stalled replica") for log in rig.loop.logs().values())

    before = evictions()
    asyncio.run(stall())

    eventually(lambda: evictions() > before)
    rig.wait_for_progress()
    rig.check()


def test_it_wakes_and_writes_a_stale_version(own_rig):
    rig = own_rig
    configure(rig, "topic", {"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000"})
    pause_until_replaced(rig, "produce", "versions")
    rig.load.stop()
    rig.wait_for_decisions()
    highest = max(epochs(rig))

    rig.fleet.send_signal("promoter", signal.SIGCONT)

    eventually(lambda: any(a == highest > b for a, b in pairwise(epochs(rig))))
    rig.check()


def test_compaction_keeps_only_the_stale_version_and_a_new_reader_gets_the_right_one(own_rig):
    """The worst case: no promoter is there to repair the topic before it is compacted."""
    rig = own_rig
    pause_until_replaced(rig, "produce", "versions")
    rig.load.stop()
    rig.wait_for_decisions()
    rig.fleet.stop("promoter-2")
    right = ledger_epoch(rig)
    repair = rig.fleet.trap("promoter", "commit", "promoter_outbox", "kill")
    rig.fleet.send_signal("promoter", signal.SIGCONT)
    repair.wait()
    assert compact(rig) < right

    rig.fleet.start("promoter")
    eventually(lambda: epochs(rig)[-1] >= right)
    assert compact(rig) >= right
    rig.fleet.stop("executor")
    rig.fleet.start("executor", environ={"TRIMTAB_HOME": str(rig.loop.home / f"empty-{right}")})

    reader = f":{rig.fleet.running()['executor']}"
    runs = [run for run in rig.check().runs if run.instance.endswith(reader)]
    assert min(run.strategies["system"].epoch for run in runs) >= right


def compact(rig):
    """Have Kafka compact the topic now. Returns the one epoch that is left."""
    configure(rig, "broker", {"log.cleaner.backoff.ms": "200"})
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    configure(rig, "topic", eager)

    def only_epoch():
        # Only a write closes the open segment, and only closed ones are compacted.
        topics.send(rig.settings, written(rig, "style")[-1])
        left = epochs(rig)
        return len(left) == 1 and left[0]

    return eventually(only_epoch)


def configure(rig, kind, configs):
    name = "1" if kind == "broker" else rig.settings.prefix + VERSIONS.name

    async def alter():
        async with clients.admin(rig.settings) as admin:
            resource = ConfigResource(ConfigResourceType[kind.upper()], name, configs)
            return await admin.alter_configs([resource])

    for reply in asyncio.run(alter()):
        assert not any(error for error, *_ in reply.resources), reply
