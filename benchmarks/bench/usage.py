"""What the servers and services use of the machine."""

import contextlib

import psutil

from benchmarks.bench.rig import Rig
from tests.support.loop import Loop


def cpu_seconds(rig: Rig, loop: Loop) -> dict[str, float]:
    """So far, for Kafka, PostgreSQL and each running service, by name."""
    return {
        name: _of_family(psutil.Process(processes.pid(name)))
        for processes in (rig.infrastructure.processes, loop.processes)
        for name in processes.names()
    }


def _of_family(parent: psutil.Process) -> float:
    total = 0.0
    for process in (parent, *parent.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
