"""The budget of error's figures: useless candidates in a row, and one a week for years."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from random import Random
from statistics import fmean

from benchmarks.calibrate import traffic
from benchmarks.calibrate.figure import Figure, delay, rate, repeat
from benchmarks.calibrate.live import SCORE, canary, looks
from trimtab.evidence import budget
from trimtab.evidence.sequential import Unit

_WEEKS = 52
_TILT = 0.05


def streak(trials: int) -> Iterator[Figure]:
    def lucky(rng: Random) -> bool:
        attempts = (canary([SCORE], traffic.plain(rng), failures) for failures in range(5))
        return any(evidence.verdict == "promote" for evidence in attempts)

    case = "five useless candidates in a row"
    yield rate(case, "promoted one in", repeat(case, trials, lucky), budget.FULL)


def year(trials: int) -> Iterator[Figure]:
    levels, left, start = [], budget.Budget(), datetime(2026, 1, 1, tzinfo=UTC)
    for week in range(2 * _WEEKS):
        levels.append(left.alpha(now := start + timedelta(weeks=week)))
        left = left.spend(now)
    results = repeat("weekly", trials, lambda rng: _false_promotion_weights(rng, levels))
    chances = [fmean(weights) for weights in zip(*results, strict=True)]
    for name, weeks, at_most in (
        ("first", chances[:_WEEKS], 0.2),
        ("second", chances[_WEEKS:], 0.1),
    ):
        some = 1 - math.prod(1 - chance for chance in weeks)
        case = f"a useless candidate every week, {name} year"
        yield Figure(case, f"one promoted in {some:.1%}", f"at most {at_most:.0%}", some <= at_most)

    def runs_to_promote(rng: Random) -> float:
        *_, last = looks([SCORE], traffic.plain(rng, 0.1), levels[_WEEKS])
        return last.runs if last.verdict == "promote" else math.inf

    case = "+10 points, after a year of them"
    yield delay(case, "promote", repeat(case, trials, runs_to_promote))


def _false_promotion_weights(rng: Random, levels: Sequence[float]) -> list[float]:
    """For each level, an unbiased estimate of the chance that a useless candidate is promoted.

    That is too rare to count. So the candidate is made better, and its promotion is weighed by how
    likely the same runs are with no gain (importance sampling).
    """
    weight = 1.0

    def tilted() -> Iterator[Unit]:
        nonlocal weight
        for unit in traffic.plain(rng, _TILT):
            if unit.arm == "candidate":
                base, passed = traffic.BASE_RATE, unit.values["score"]
                weight *= base / (base + _TILT) if passed else (1 - base) / (1 - base - _TILT)
            yield unit

    weights = [0.0] * len(levels)
    for evidence in looks([SCORE], tilted(), min(levels)):
        p_value = math.exp(-(evidence.log_e_better or 0.0))
        weights = [w or weight * (p_value <= a) for w, a in zip(weights, levels, strict=True)]
    return weights
