"""How time and memory grow with an input: each at a usual size, and at ten times that.

Run by `make input-growth`, which fails if either grows by more than `WORST` times. All inputs are
generated. Time is the process's CPU time; memory is the peak of what Python allocates.
"""

import math
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path

from benchmarks.growth_inputs import INPUTS

WORST = 20
_TIMING_SECONDS = 0.05
_ROUNDS = 2


def seconds(work: Callable[[], object]) -> float:
    """The best of a few rounds, each long enough to be timed. The collector is off meanwhile."""
    timer = timeit.Timer(work, timer=time.process_time)
    calls = math.ceil(_TIMING_SECONDS / max(timer.timeit(1), 1e-5))
    return min(timer.repeat(_ROUNDS, calls)) / calls


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def main(wanted: str = "") -> int:
    print("| Input | Usual size | Time, ms | At ten times | Growth | Its memory, MB | Growth |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    too_steep = []
    for name, size, prepare in INPUTS:
        if wanted not in name:
            continue
        times, peaks = [], []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                work = prepare(size * scale, Path(folder))
                times.append(seconds(work) * 1000)
                peaks.append(peak_bytes(work) / 1e6)
        slower, larger = times[1] / times[0], peaks[1] / peaks[0]
        print(
            f"| {name} | {size:,} | {times[0]:,.2f} | {times[1]:,.1f} | {slower:.1f} "
            f"| {peaks[1]:,.1f} | {larger:.1f} |",
            flush=True,
        )
        if max(slower, larger) > WORST:
            too_steep.append(name)
    if too_steep:
        print(f"Grew by more than {WORST} times: {'; '.join(too_steep)}", file=sys.stderr)
    return 1 if too_steep else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
