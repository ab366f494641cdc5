"""How long a run takes from being sent to being in a window, at half the pipeline's capacity."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Iterator
from statistics import quantiles

import asyncpg

from benchmarks.bench.backlog import Pipeline, pipeline, windowed
from benchmarks.bench.figures import Figure
from benchmarks.bench.rig import Rig
from tests.support.waiting import eventually
from trimtab.bus.publisher import open_publisher

_RUNS_TO_FIND_CAPACITY = 30_000
_SECONDS = 6
_TICK_SECONDS = 0.01


def measure(rig: Rig) -> Iterator[Figure]:
    with pipeline(rig) as line:
        line.fill(runs := rig.sized(_RUNS_TO_FIND_CAPACITY))
        rate = line.drain(runs).runs_per_second / 2
        line.loop.start("scorer")
        eventually(lambda: line.loop.members("scorer"))
        cuts = [quantiles(asyncio.run(_delays(line, rate)), n=100) for _ in range(rig.repeats)]
    for name, place in ("median", 49), ("p99", 98):
        yield Figure(
            key=f"delay_{name}",
            what=f"from run to window at half load, {rate:,.0f} runs a second",
            unit="ms",
            ours=[1000 * cut[place] for cut in cuts],
        )


async def _delays(line: Pipeline, rate: float) -> list[float]:
    """From when the nth run was due to be sent until windows hold n runs."""
    runs = round(rate * _SECONDS)
    messages = list(line.messages(runs))
    ledger = await asyncpg.connect(line.loop.settings.database)
    before, times, counts = await windowed(ledger), [0.0], [0]
    async with (
        open_publisher(line.loop.settings, "bench") as publisher,
        asyncio.timeout(60 * _SECONDS),
        asyncio.TaskGroup() as tasks,
    ):
        started, sent = time.monotonic(), 0
        while counts[-1] < runs:
            due = min(runs, int(rate * (time.monotonic() - started)))
            tasks.create_task(publisher.send(messages[2 * sent : 2 * due]))
            sent = due
            await asyncio.sleep(_TICK_SECONDS)
            counts.append(await windowed(ledger) - before)
            times.append(time.monotonic() - started)
    await ledger.close()
    return [times[bisect_left(counts, n)] - n / rate for n in range(1, runs + 1)]
