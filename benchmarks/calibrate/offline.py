"""The paired test's figures, on 600 cases."""

from collections.abc import Iterator
from functools import partial
from random import Random

from benchmarks.calibrate.figure import Figure, rate, repeat
from benchmarks.calibrate.live import SCORE
from benchmarks.calibrate.traffic import BASE_RATE
from trimtab.evidence import budget
from trimtab.evidence.paired import Pair, compare

CASES = 600


def _pair(rng: Random, fixed: float, broken: float) -> Pair:
    draw = rng.random()
    if draw < fixed + broken:
        return Pair({"score": float(draw >= fixed)}, {"score": float(draw < fixed)})
    score = float(rng.random() < BASE_RATE)
    return Pair({"score": score}, {"score": score})


def _promoted(rng: Random, fixed: float, broken: float, attempts: int) -> bool:
    for failures in range(attempts):
        pairs = [_pair(rng, fixed, broken) for _ in range(CASES)]
        if compare([SCORE], pairs, alpha=budget.alpha(failures), min_pairs=30).verdict == "promote":
            return True
    return False


def figures(trials: int) -> Iterator[Figure]:
    for case, fixed, broken, attempts, at_most in (
        ("offline: fixes 5% of cases, breaks 5%", 0.05, 0.05, 1, 0.05),
        ("offline: ten such candidates in a row", 0.05, 0.05, 10, budget.FULL),
        ("offline: fixes 5% of cases, breaks 2%", 0.05, 0.02, 1, None),
    ):
        trial = partial(_promoted, fixed=fixed, broken=broken, attempts=attempts)
        yield rate(case, "promoted", repeat(case, trials, trial), at_most)
