"""Kafka is killed under agents that are running, and is down when others start."""

import time

import pytest

from tests.faults.embedded import Embedded
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

OUTAGE_SECONDS = 60
SPILL_BYTES = 50_000


def spilled(home):
    return b"".join(path.read_bytes() for path in home.glob("spill/*/*"))


def wait_until_delivered(rig, *agents):
    """Every run that they kept is then for the checker to find."""
    kept = [run_id for agent in agents for run_id in agent.kept]
    query = "SELECT count(*) FROM runs WHERE id = ANY($1)"
    eventually(lambda: rig.loop.sql(query, kept)[0][0] == len(kept))
    for run_id in kept:
        rig.load.acknowledged.add_run(run_id)


def test_the_broker_is_killed_for_a_minute(own_rig, tmp_path):
    rig, home, small = own_rig, tmp_path / "home", tmp_path / "small"
    limits = {"TRIMTAB_SPILL_BYTES": str(SPILL_BYTES), "TRIMTAB_BUFFER_BYTES": "10000"}
    with (
        Embedded(rig, home) as killed,
        Embedded(rig, home) as exited,
        Embedded(rig, small, **limits) as cramped,
    ):
        for agent in (killed, exited, cramped):
            agent.serve()
        wait_until_delivered(rig, killed, exited, cramped)

        rig.kill_server("kafka")
        back_at, served = time.monotonic() + OUTAGE_SECONDS, len(rig.load.acknowledged.runs)
        killed.serve(200)
        eventually(lambda: killed.kept[-1].encode() in spilled(home))
        killed.kill()
        exited.serve(200)
        exited.exit()
        with Embedded(rig, home) as restarted:
            while time.monotonic() < back_at:
                restarted.serve()
                cramped.serve(5)
                time.sleep(0.25)
            assert len(rig.load.acknowledged.runs) > served + 10 * OUTAGE_SECONDS
            assert 0.9 * SPILL_BYTES < len(spilled(small)) <= SPILL_BYTES
            assert spilled(rig.loop.home)

            rig.start_servers()
            wait_until_delivered(rig, killed, exited, restarted, cramped)
            eventually(lambda: not any(tmp_path.glob("*/spill/*/*")))

        assert killed.dropped == exited.dropped == restarted.dropped == []
        assert not rig.load.agent.dropped
        assert cramped.dropped
        assert not rig.loop.sql("SELECT FROM runs WHERE id = ANY($1)", cramped.dropped)
        reported = "SELECT dropped FROM instances WHERE instance LIKE $1", f"%:{cramped.pid}"
        eventually(lambda: [n for [n] in rig.loop.sql(*reported)] == [len(cramped.dropped)])

    rig.wait_for_progress()
    rig.check()


def test_agents_start_while_kafka_is_down_with_and_without_their_cache(own_rig, tmp_path):
    rig, used, fresh = own_rig, tmp_path / "used", tmp_path / "fresh"
    rig.load.stop()
    rig.load.send(*rig.load.promotion())
    [active] = [each.active for each in rig.check().lineages if each.strategy == "system"]
    with Embedded(rig, used) as earlier:
        eventually(lambda: earlier.serve() == active)
        earlier.exit()

    rig.load.start()
    rig.wait_for_progress()
    rig.kill_server("kafka")
    with Embedded(rig, used) as cached, Embedded(rig, fresh) as uncached:
        # The watch holds a tenth of the runs back, on the version before.
        assert max(cached.serve() for _ in range(20)) == active > 1
        assert uncached.serve(20) == 0

        rig.start_servers()
        for agent in (cached, uncached):
            eventually(lambda agent=agent: agent.serve() > active)
        wait_until_delivered(rig, earlier, cached, uncached)

    rig.check()
