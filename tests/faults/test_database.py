"""PostgreSQL goes away, and comes back. No service is restarted."""

import socket

import pytest

from tests.faults.fleet import WRITES
from tests.support.waiting import eventually
from trimtab.ledger.engine import open_ledger
from trimtab.settings import Settings

pytestmark = pytest.mark.long


def test_the_connection_is_cut_during_each_services_commit(rig):
    """A service cannot tell the two cases apart, and must get both right."""
    processes = rig.fleet.running()

    for action, fate in (("lose_request", "aborted"), ("lose_reply", "committed")):
        retries = retries_of(rig)
        traps = [
            rig.fleet.trap(service, "commit", table, action, rows)
            for service, (table, rows) in WRITES.items()
        ]
        assert [rig.fate(trap.wait()) for trap in traps] == [fate] * len(traps)
        wait_until_all_retry(rig, retries)

    rig.check()
    assert rig.fleet.running() == processes


@pytest.mark.parametrize("how", ["shut down", "killed"])
def test_postgresql_is_restarted(own_rig, how):
    rig = own_rig
    processes, retries = rig.fleet.running(), retries_of(rig)
    [born] = rig.loop.sql("SELECT pg_postmaster_start_time()")
    caught = rig.fleet.trap("scorer", "commit", "scorer_outbox", "hold", "topic = 'scores'").wait()

    if how == "killed":
        rig.kill_server("postgres")
    else:
        rig.servers.processes.stop("postgres")
    rig.fleet.launch("promoter-2")
    eventually(lambda: retries_of(rig)["scorer"] > retries["scorer"])
    eventually(lambda: retries_of(rig)["promoter"] > retries["promoter"])
    rig.start_servers()

    assert rig.loop.sql("SELECT pg_postmaster_start_time()") != [born]
    rig.fleet.wait_until_ready("promoter-2")
    rig.wait_for_progress()
    assert caught.row["id"] not in {batch.id for batch in rig.check().batches}
    assert rig.fleet.running().items() > processes.items()


@pytest.mark.once
async def test_a_connection_probes_a_server_that_has_gone_silent(addresses):
    settings = Settings(database=addresses.database, session_seconds=7)
    async with open_ledger(settings) as engine, engine.connect() as connection:
        driver = (await connection.get_raw_connection()).driver_connection
        stream = driver._transport.get_extra_info("socket")

        assert stream.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 7


def retries_of(rig):
    logs = rig.loop.logs()
    return {service: logs[service].count("Trying again") for service in WRITES}


def wait_until_all_retry(rig, before):
    eventually(lambda: all(count > before[name] for name, count in retries_of(rig).items()))
