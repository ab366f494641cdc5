"""How every SDK is timed. It needs only the standard library, so that the peers can import it."""

import gc
import time
from collections.abc import Callable

from benchmarks.bench.payload import Turn, turns

BURST = 2000
"""Runs between two waits for Kafka, when working flat out. The first burst is not timed."""

WARM_UP = 100
_GAP_SECONDS = 0.005


def microseconds_in_thread(record: Callable[[Turn], None], runs: int) -> float:
    """The mean by the wall clock, so waits for the interpreter's lock count.

    A pause follows each run: flat out, a batch exporter would drop spans.
    """
    given, taken = list(turns(WARM_UP + runs)), []
    gc.freeze()  # The payloads are not the SDK's garbage.
    for turn in given:
        started = time.perf_counter()
        record(turn)
        taken.append(time.perf_counter() - started)
        time.sleep(_GAP_SECONDS)
    return 1e6 * sum(taken[WARM_UP:]) / runs
