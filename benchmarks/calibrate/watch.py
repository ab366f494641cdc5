"""The watch's figures, at its defaults: a holdback of 10%, and 5,000 runs."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from random import Random
from statistics import median

from benchmarks.calibrate import traffic
from benchmarks.calibrate.figure import Figure, delay, rate, repeat
from benchmarks.calibrate.live import SCORE, SECONDS
from trimtab.evidence import budget
from trimtab.evidence.measure import Measure
from trimtab.evidence.replay import LOOK_EVERY
from trimtab.evidence.sequential import Tally, Unit, judge, observe, suspects_extremes
from trimtab.schemas.evidence import Evidence

Traffic = Callable[..., Iterator[Unit]]
"""Takes the `share`."""


def watch(measures: Sequence[Measure], flow: Traffic, runs: int = 5_000) -> Evidence:
    """As the promoter does, go on at an even split while extremes are suspected."""
    tally = Tally()
    for units, extended in ((islice(flow(share=0.9), runs), False), (flow(share=0.5), True)):
        while batch := list(islice(units, LOOK_EVERY)):
            tally = observe(tally, measures, batch)
            evidence = judge(tally, measures, stage="watch", alpha=budget.alpha(0))
            if evidence.verdict == "reject" or (extended and not suspects_extremes(evidence)):
                return evidence
        if not suspects_extremes(evidence):
            break
    return evidence


def figures(trials: int) -> Iterator[Figure]:
    yield from stated_loss(trials, runs=5_000, base=0.7)
    yield from stated_loss(trials, runs=500, base=0.7)
    yield from stated_loss(trials, runs=2_000, base=0.99)
    case = "watch: 20% faster, but 1 in 1,000 times out"
    results = repeat(case, trials, partial(_timeouts, timeouts=(0.0, 0.001)))
    yield delay(case, "roll back", [r.runs if r.verdict == "reject" else math.inf for r in results])
    case = "watch: 20% faster, and 1 in 1,000 times out in both arms"
    results = repeat(case, trials, partial(_timeouts, timeouts=(0.001, 0.001)))
    yield rate(case, "rolled back", [result.verdict == "reject" for result in results], 0.05)


def _timeouts(rng: Random, timeouts: tuple[float, float]) -> Evidence:
    return watch([SECONDS], partial(traffic.costs, rng, 0.8, timeouts))


def stated_loss(trials: int, runs: int, base: float) -> Iterator[Figure]:
    """Whether a watch does see the loss that harmless ones say they would have seen."""

    def watched(rng: Random, loss: float) -> Evidence:
        return watch([SCORE], partial(traffic.plain, rng, -loss, base=base), runs)

    case = f"watch of {runs:,} runs at a pass rate of {base:.2f}"
    harmless = repeat(case, 15, partial(watched, loss=0))
    loss = median(evidence.contrasts[0].detectable_loss or math.inf for evidence in harmless)
    results = repeat(case, trials, partial(watched, loss=loss))
    what = f"states a loss of {loss:.3f}, and rolls that back"
    yield rate(case, what, [result.verdict == "reject" for result in results], at_least=0.8)
