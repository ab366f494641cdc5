"""Simulated traffic for a canary: the plain case, and those that fool simpler tests."""

import math
from collections.abc import Iterator
from random import Random

from trimtab.evidence.replay import Row
from trimtab.evidence.sequential import ARMS, Unit

RUNS = 20_000
BASE_RATE = 0.70
CAP_SECONDS = 60.0
_RAMP = (0.05, 0.1, 0.25, 0.5)


def _ramp(run: int) -> float:
    return _RAMP[min(run // 2_000, len(_RAMP) - 1)]


def _passed(rng: Random, rate: float) -> float:
    return float(rng.random() < rate)


def _unit(candidate: bool, score: float | None, share: float = 0.5) -> Unit:
    return Unit(ARMS[candidate], share, {"score": score})


def plain(
    rng: Random, effect: float = 0.0, share: float = 0.5, base: float = BASE_RATE
) -> Iterator[Unit]:
    for _ in range(RUNS):
        candidate = rng.random() < share
        yield _unit(candidate, _passed(rng, base + effect * candidate), share)


def heavy_units(rng: Random) -> Iterator[Row]:
    """Twenty units, each with its own rate, send 70% of runs and change arm as the share ramps."""
    heavy = [(f"heavy-{n}", rng.random(), rng.betavariate(1.4, 0.6)) for n in range(20)]
    for run in range(RUNS):
        light = (f"light-{run}", rng.random(), BASE_RATE)
        unit, draw, rate = rng.choice(heavy) if rng.random() < 0.7 else light
        yield Row("canary", ARMS[draw < _ramp(run)], unit, _passed(rng, rate), _ramp(run))


def moving_base_rate(rng: Random) -> Iterator[Unit]:
    """Both arms climb from 0.50 to 0.85 during the ramp, which flatters the later arm."""
    for run in range(RUNS):
        rate = 0.5 + 0.35 * min(1.0, run / 8_000)
        yield _unit(rng.random() < _ramp(run), _passed(rng, rate), _ramp(run))


def late_scores(rng: Random) -> Iterator[Unit]:
    """Failures report later than passes, the candidate's later still; some miss maturity."""
    for _ in range(RUNS):
        candidate, score = rng.random() < 0.5, _passed(rng, BASE_RATE)
        mean_delay = (0.1 if score else 0.25) * (2 if candidate else 1)
        matured = rng.expovariate(1 / mean_delay) <= 1
        yield _unit(candidate, score if matured else None)


def hidden_scores(
    rng: Random, *, in_candidate: bool, outcomes: tuple[float, ...], chance: float
) -> Iterator[Unit]:
    """One arm loses scores with these outcomes, each with this chance."""
    for _ in range(RUNS):
        candidate, score = rng.random() < 0.5, _passed(rng, BASE_RATE)
        hidden = candidate == in_candidate and score in outcomes and rng.random() < chance
        yield _unit(candidate, None if hidden else score)


def sparse_scores(rng: Random, effect: float) -> Iterator[Unit]:
    """Half of the scores are missing at random, in both arms."""
    for unit in plain(rng, effect):
        yield unit if rng.random() < 0.5 else Unit(unit.arm, 0.5, {"score": None})


def sampled_scores(rng: Random, effect: float, sample: float) -> Iterator[Unit]:
    """A judge looks at this share of the runs, by a draw."""
    skipped = frozenset({"score"})
    for unit in plain(rng, effect):
        yield unit if rng.random() < sample else Unit(unit.arm, 0.5, {}, skipped=skipped)


def wrong_split(rng: Random) -> Iterator[Unit]:
    """The candidate gets 55% of units where 50% are recorded."""
    for _ in range(RUNS):
        yield _unit(rng.random() < 0.55, _passed(rng, BASE_RATE))


def crashing(rng: Random) -> Iterator[Unit]:
    """A tenth of the candidate's runs fail and score 0. The rest pass more, so the means tie."""
    for _ in range(RUNS):
        candidate = rng.random() < 0.5
        crashed = candidate and rng.random() < 0.1
        rate = BASE_RATE / 0.9 if candidate else BASE_RATE
        yield _unit(candidate, 0.0 if crashed else _passed(rng, rate))


def bounded_scores(rng: Random) -> Iterator[Unit]:
    """Equal means in different shapes: pass/fail for the control, graded for the candidate."""
    for _ in range(RUNS):
        candidate = rng.random() < 0.5
        yield _unit(candidate, rng.uniform(0.4, 1.0) if candidate else _passed(rng, BASE_RATE))


def seconds(rng: Random) -> float:
    """A log-normal duration with a median of 50 ms."""
    return 0.05 * math.exp(rng.gauss(0, 1))


def costs(
    rng: Random, factor: float = 1.0, timeouts: tuple[float, float] = (0.0, 0.0), share: float = 0.5
) -> Iterator[Unit]:
    """The candidate takes `factor` times as long; control and candidate time out this often."""
    for _ in range(RUNS):
        candidate = rng.random() < share
        value = seconds(rng) * (factor if candidate else 1.0)
        value = CAP_SECONDS if rng.random() < timeouts[candidate] else value
        yield Unit(ARMS[candidate], share, {"seconds": value})


def outcomes_and_costs(rng: Random, effect: float, factor: float) -> Iterator[Unit]:
    for unit in plain(rng, effect):
        value = seconds(rng) * (factor if unit.arm == "candidate" else 1.0)
        yield Unit(unit.arm, unit.share, {**unit.values, "seconds": value})


def spread_costs(rng: Random, factor: float) -> Iterator[Unit]:
    """Durations whose spread equals their mean, of one second for the control."""
    for unit in plain(rng):
        value = rng.expovariate(1) * (factor if unit.arm == "candidate" else 1.0)
        yield Unit(unit.arm, unit.share, {"seconds": value})


def better_but_slower(rng: Random, factor: float) -> Iterator[Unit]:
    """+10 points on the default ramp, with durations whose spread equals their mean."""
    for run in range(RUNS):
        share = (0.1, 0.25, 0.5)[min(run // 200, 2)]
        candidate = rng.random() < share
        value = rng.expovariate(1) * (factor if candidate else 1.0)
        score = _passed(rng, BASE_RATE + 0.1 * candidate)
        yield Unit(ARMS[candidate], share, {"score": score, "seconds": value})
