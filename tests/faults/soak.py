"""`make soak`: the load for many minutes, with no fault. Memory stays flat, and nothing is lost."""

import contextlib
import time
from collections import defaultdict
from datetime import UTC, datetime

import psutil
import pytest

from tests.faults import memory
from tests.faults.embedded import Embedded
from tests.faults.gateway import GatewayClient
from tests.faults.rig import Rig

_BEAT_SECONDS = 0.5


@pytest.fixture
def rig(addresses, tmp_path):
    """With the default timers, and with services that share no memory."""
    defaults = {"session_seconds": 10, "settle_seconds": 10, "window_seconds": 60}
    with contextlib.closing(Rig(addresses, tmp_path, {}, None, defaults)) as rig:
        rig.fleet.forked = False
        rig.begin()
        rig.fleet.start("gateway")
        yield rig


@pytest.mark.once
@pytest.mark.timeout(0)
def test_memory_stays_flat_and_nothing_is_lost(rig, tmp_path, pytestconfig):
    minutes, samples = pytestconfig.getoption("minutes"), defaultdict(list)
    with Embedded(rig, tmp_path / "sdk") as agent, contextlib.closing(GatewayClient(rig)) as client:
        pids = rig.fleet.running() | {"SDK agent": agent.pid}
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            agent.serve(10)
            assert client.report([rig.load.finished_run(datetime.now(UTC)) for _ in range(5)])
            for name, pid in pids.items():
                samples[name].append(psutil.Process(pid).memory_info().rss)
            time.sleep(_BEAT_SECONDS)
        agent.exit()
    for run_id in agent.kept + agent.dropped:
        rig.load.acknowledged.add_run(run_id)

    print(f"\n{'process':<10} {'second quarter':>15} {'last quarter':>15}  (median RSS in MiB)")
    for name, series in samples.items():
        early, late = (level / memory.MIB for level in memory.levels(series))
        print(f"{name:<10} {early:>15.1f} {late:>15.1f}  {late - early:+.1f}")
    outcome = rig.check()
    print(f"{len(outcome.runs):,} runs, {len(outcome.versions):,} versions, {minutes:g} minutes")
    assert [name for name, series in samples.items() if not memory.is_flat(series)] == []
