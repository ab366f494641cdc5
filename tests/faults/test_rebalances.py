"""Consumers come and go under load."""

import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.faults import topics
from tests.faults.fleet import SERVICES

pytestmark = pytest.mark.long


def race_feedback_with_its_runs(rig):
    """Each run and its feedback go to different partitions, and so to different scorers."""
    now, load = datetime.now(UTC), rig.load
    runs = [load.finished_run(now) for _ in range(200)]
    signals = [load.feedback(run, True, now) for run in runs]
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(topics.send, rig.settings, *runs, partition=0)
        topics.send(rig.settings, *signals, partition=1)
        sending.result()
    for run in runs:
        load.acknowledged.add_run(run.id, {"completed": 1, "accepted": 1})


def test_a_replica_of_each_service_joins_and_then_one_leaves_and_one_is_killed(rig):
    replicas = [f"{service}-2" for service in SERVICES]
    rig.fleet.start(*replicas)
    rig.wait_for_members(2, *SERVICES)
    race_feedback_with_its_runs(rig)
    rig.wait_for_progress()

    for service in SERVICES:
        rig.fleet.send_signal(service, signal.SIGTERM)
    assert [rig.fleet.wait_for_exit(service) for service in SERVICES] == [0] * len(SERVICES)
    rig.wait_for_members(1, *SERVICES)
    rig.wait_for_progress()

    rig.fleet.start(*SERVICES)
    rig.wait_for_members(2, *SERVICES)
    rig.wait_for_progress()
    killed = rig.fleet.running()["executor-2"]
    for replica in replicas:
        rig.fleet.stop(replica, signal.SIGKILL)
    rig.wait_for_members(1, *SERVICES)

    assert any((run.instance or "").endswith(f":{killed}") for run in rig.check().runs)
