"""The canary's figures: looked at every 50 runs, up to 20,000."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from random import Random

from msgspec.structs import replace

from benchmarks.calibrate import traffic
from benchmarks.calibrate.figure import Figure, delay, rate, repeat
from trimtab.evidence import budget
from trimtab.evidence.measure import Measure
from trimtab.evidence.replay import LOOK_EVERY, replay
from trimtab.evidence.sequential import Tally, Unit, futile, judge, observe
from trimtab.schemas.evidence import Evidence

Traffic = Callable[[Random], Iterator[Unit]]

SCORE = Measure("score", "higher", 0.0, 1.0, objective=True)
SECONDS = Measure("seconds", "lower", 0.0, traffic.CAP_SECONDS, objective=True)
GUARDED = (SCORE, replace(SECONDS, objective=False))
CHEAPER = (SECONDS, replace(SCORE, objective=False, noninferior=True))

_hidden = traffic.hidden_scores
NO_CHANGE: dict[str, tuple[Sequence[Measure], Traffic]] = {
    "no change": ([SCORE], traffic.plain),
    "base rate moves during a ramp": ([SCORE], traffic.moving_base_rate),
    "scores late, later for the candidate": ([SCORE], traffic.late_scores),
    "a tenth of the candidate is scored": (
        [SCORE],
        partial(_hidden, in_candidate=True, outcomes=(0.0, 1.0), chance=0.9),
    ),
    "candidate hides 10% of its failures": (
        [SCORE],
        partial(_hidden, in_candidate=True, outcomes=(0.0,), chance=0.1),
    ),
    "control hides 5% of its passes": (
        [SCORE],
        partial(_hidden, in_candidate=False, outcomes=(1.0,), chance=0.05),
    ),
    "split is 55/45, recorded as 50/50": ([SCORE], traffic.wrong_split),
    "candidate crashes, equal means": ([SCORE], traffic.crashing),
    "graded scores, equal means": ([SCORE], traffic.bounded_scores),
    "heavy-tailed costs": ([SECONDS], partial(traffic.costs, timeouts=(0.001, 0.001))),
    "cheaper, outcomes worse by the whole margin": (
        CHEAPER,
        partial(traffic.outcomes_and_costs, effect=-0.035, factor=0.5),
    ),
}


def canary(measures: Sequence[Measure], units: Iterator[Unit], failures: int = 0) -> Evidence:
    """Run until a verdict, giving up, or the end of the traffic."""
    tally, alpha = Tally(), budget.alpha(failures)
    while True:
        batch = list(islice(units, LOOK_EVERY))
        tally = observe(tally, measures, batch)
        evidence = judge(tally, measures, stage="canary", alpha=alpha)
        if evidence.verdict != "hold" or futile(evidence) or not batch:
            return evidence


def _canaries(case: str, trials: int, measures: Sequence[Measure], flow: Traffic) -> list[Evidence]:
    return repeat(case, trials, lambda rng: canary(measures, flow(rng)))


def false_promotions(trials: int) -> Iterator[Figure]:
    for case, (measures, flow) in NO_CHANGE.items():
        verdicts = [evidence.verdict for evidence in _canaries(case, trials, measures, flow)]
        yield rate(case, "promoted", [verdict == "promote" for verdict in verdicts], 0.05)
        if case == "no change":
            yield rate(case, "rejected", [verdict == "reject" for verdict in verdicts], 0.05)
    case = "heavy units return during a ramp"
    results = repeat(case, trials, lambda rng: replay(traffic.heavy_units(rng))[0])
    yield rate(case, "promoted", [result.verdict == "promote" for result in results], 0.05)


def streak(trials: int) -> Iterator[Figure]:
    def lucky(rng: Random) -> bool:
        attempts = (canary([SCORE], traffic.plain(rng), failures) for failures in range(5))
        return any(evidence.verdict == "promote" for evidence in attempts)

    case = "five useless candidates in a row"
    yield rate(case, "promoted one in", repeat(case, trials, lucky), budget.FULL)


def _speed(
    case: str,
    trials: int,
    measures: Sequence[Measure],
    flow: Traffic,
    verdict: str,
    at_most: int | None = None,
) -> Figure:
    results = _canaries(case, trials, measures, flow)
    runs = [result.runs if result.verdict == verdict else math.inf for result in results]
    return delay(case, verdict, runs, at_most)


def power(trials: int) -> Iterator[Figure]:
    for points, verdict, at_most in (
        (10, "promote", 600),
        (5, "promote", 2_300),
        (-20, "reject", 250),
    ):
        flow = partial(traffic.plain, effect=points / 100)
        yield _speed(f"{points:+} points", trials, [SCORE], flow, verdict, at_most)


def beyond_targets(trials: int) -> Iterator[Figure]:
    both = traffic.outcomes_and_costs
    cases: list[tuple[str, Sequence[Measure], Traffic, str]] = [
        ("-20 points at a share of 0.9", [SCORE], lambda r: traffic.plain(r, -0.2, 0.9), "reject"),
        ("+10 points, half scored", [SCORE], lambda r: traffic.sparse_scores(r, 0.1), "promote"),
        ("20% faster, 50 ms capped at 60 s", [SECONDS], lambda r: traffic.costs(r, 0.8), "promote"),
        ("half the cost, same outcomes", CHEAPER, lambda r: both(r, 0.0, 0.5), "promote"),
        ("guardrail 50% slower", GUARDED, lambda r: both(r, 0.0, 1.5), "reject"),
    ]
    for case, measures, flow, verdict in cases:
        yield _speed(case, trials, measures, flow, verdict)
    case = "20% faster, but 1 in 1,000 times out: a worse mean"
    results = _canaries(case, trials, [SECONDS], lambda r: traffic.costs(r, 0.8, (0.0, 0.001)))
    yield rate(case, "promoted", [result.verdict == "promote" for result in results])
