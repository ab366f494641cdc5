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
from trimtab.evidence.sequential import Tally, Unit, futile, judge, objective_proven, observe
from trimtab.schemas.evidence import Evidence

Traffic = Callable[[Random], Iterator[Unit]]
Case = tuple[Sequence[Measure], Traffic]

SCORE = Measure("score", "higher", 0.0, 1.0, objective=True)
SECONDS = Measure("seconds", "lower", 0.0, traffic.CAP_SECONDS, objective=True)
GUARDED = (SCORE, replace(SECONDS, objective=False))
CHEAPER = (SECONDS, replace(SCORE, objective=False, noninferior=True))

_hidden = traffic.hidden_scores
MISSING_SCORES: dict[str, Case] = {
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
}
NO_CHANGE: dict[str, Case] = {
    "no change": ([SCORE], traffic.plain),
    "base rate moves during a ramp": ([SCORE], traffic.moving_base_rate),
    "split is 55/45, recorded as 50/50": ([SCORE], traffic.wrong_split),
    "candidate crashes, equal means": ([SCORE], traffic.crashing),
    "graded scores, equal means": ([SCORE], traffic.bounded_scores),
    "heavy-tailed costs": ([SECONDS], partial(traffic.costs, timeouts=(0.001, 0.001))),
    "cheaper, outcomes worse by the whole margin": (
        CHEAPER,
        partial(traffic.outcomes_and_costs, effect=-0.035, factor=0.5),
    ),
}


def looks(measures: Sequence[Measure], units: Iterator[Unit], alpha: float) -> Iterator[Evidence]:
    """A canary's evidence at each look, until the promoter would end it or the traffic ends."""
    tally = Tally()
    while batch := list(islice(units, LOOK_EVERY)):
        tally = observe(tally, measures, batch)
        evidence = judge(tally, measures, stage="canary", alpha=alpha)
        yield evidence
        for_a_person = objective_proven(evidence) and any(
            f.code == "guardrail" for f in evidence.flags
        )
        if evidence.verdict != "hold" or futile(evidence) or for_a_person:
            return


def canary(measures: Sequence[Measure], units: Iterator[Unit], failures: int = 0) -> Evidence:
    *_, last = looks(measures, units, budget.alpha(failures))
    return last


def _canaries(case: str, trials: int, measures: Sequence[Measure], flow: Traffic) -> list[Evidence]:
    return repeat(case, trials, lambda rng: canary(measures, flow(rng)))


def false_promotions(trials: int, cases: dict[str, Case]) -> Iterator[Figure]:
    for case, (measures, flow) in cases.items():
        verdicts = [evidence.verdict for evidence in _canaries(case, trials, measures, flow)]
        yield rate(case, "promoted", [verdict == "promote" for verdict in verdicts], 0.05)
        if case == "no change":
            yield rate(case, "rejected", [verdict == "reject" for verdict in verdicts], 0.05)


def heavy_units(trials: int) -> Iterator[Figure]:
    case = "heavy units return during a ramp"
    results = repeat(case, trials, lambda rng: replay(traffic.heavy_units(rng))[0])
    yield rate(case, "promoted", [result.verdict == "promote" for result in results], 0.05)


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
    flow = partial(traffic.sampled_scores, effect=0.1, sample=0.2)
    yield _speed("+10 points, a judge on 20% of runs", trials, [SCORE], flow, "promote", 2_900)


def guardrails(trials: int) -> Iterator[Figure]:
    def promoted(case: str, factor: float) -> list[bool]:
        def flow(rng: Random) -> Iterator[Unit]:
            return islice(traffic.better_but_slower(rng, factor), 4_000)

        return [found.verdict == "promote" for found in _canaries(case, trials, GUARDED, flow)]

    what, same, slower = "promoted within 4,000 runs", "guardrail as fast", "guardrail 10% slower"
    yield rate(same, what, promoted(same, 1.0), at_least=0.9)
    yield rate(slower, what, promoted(slower, 1.1), at_most=0.1)


def giving_up(trials: int) -> Iterator[Figure]:
    """For each objective, a candidate with no gain and one with a gain worth having."""

    def passes(base: float, effect: float) -> Traffic:
        return partial(traffic.plain, effect=effect, base=base)

    saving = partial(traffic.spread_costs, factor=0.89)
    cases: list[tuple[str, Measure, Traffic, str, Traffic]] = [
        ("pass rate 0.70", SCORE, traffic.plain, "+5 points", passes(0.7, 0.05)),
        ("pass rate 0.50", SCORE, passes(0.5, 0), "+5 points", passes(0.5, 0.05)),
        ("pass rate 0.95", SCORE, passes(0.95, 0), "+2.5 points", passes(0.95, 0.025)),
        ("pass rate 0.05", SCORE, passes(0.05, 0), "+3 points", passes(0.05, 0.03)),
        ("a cost", SECONDS, partial(traffic.spread_costs, factor=1), "11% less", saving),
    ]
    for name, measure, useless, gain, useful in cases:
        results = _canaries(case := f"{name}, no gain", trials, [measure], useless)
        runs = [r.runs if futile(r) or r.verdict == "reject" else math.inf for r in results]
        yield delay(case, "end", runs, 4_000)
        results = _canaries(case := f"{name}, {gain}", trials, [measure], useful)
        yield rate(case, "promoted", [r.verdict == "promote" for r in results], at_least=0.95)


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
