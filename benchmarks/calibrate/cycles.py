"""The drift detector's figures at 10,000 runs a day, under cycles and shifts of the mix."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from random import Random
from typing import NamedTuple

from benchmarks.calibrate.figure import Figure, delay, rate, repeat
from benchmarks.calibrate.live import SCORE
from benchmarks.calibrate.traffic import BASE_RATE
from trimtab.datasets.score_streams import StreamRow
from trimtab.evidence.drift import Detector, observe
from trimtab.evidence.drift_replay import replay

DAY = 86_400
RUNS_A_DAY = 10_000
_WINDOW = 50
_WINDOWS_A_DAY = RUNS_A_DAY // _WINDOW
_START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
_FALL_DAYS = {"first week": range(1, 7), "later weeks": range(7, 27, 3)}


class Series:
    """A pass rate with a daily sine wave and a lower weekend, from a random time of the week."""

    def __init__(self, rng: Random, daily: float, weekend: float) -> None:
        self._rng, self._daily, self._weekend = rng, daily, weekend
        self._start, self._phase = rng.uniform(0, 7), rng.random()

    def observe(self, detector: Detector, window: int, fall: float = 0.0) -> Detector:
        day = self._start + window / _WINDOWS_A_DAY
        wave = self._daily * math.sin(math.tau * (day + self._phase))
        chance = BASE_RATE + wave - self._weekend * (day % 7 >= 5) - fall
        passes = sum([self._rng.random() < chance for _ in range(_WINDOW)])
        at = datetime.fromtimestamp(_START + day * DAY, UTC)
        return observe(detector, SCORE, at=at, count=_WINDOW, total=passes, squares=passes)

    def runs_to_alarm(self, detector: Detector, window: int) -> float:
        """If the rate fell by 10 points from this window on, for up to a day."""
        for count in range(1, _WINDOWS_A_DAY):
            detector = self.observe(detector, window + count, fall=0.1)
            if detector.drifting:
                return count * _WINDOW
        return math.inf


class Month(NamedTuple):
    alarms: int
    delays: dict[int, float]


def month(rng: Random, daily: float, weekend: float) -> Month:
    """28 days from an empty detector, with a fall tried at a random time of some of them."""
    series, detector, alarms, delays = Series(rng, daily, weekend), Detector(), 0, {}
    days = [day for period in _FALL_DAYS.values() for day in period]
    falls = {day * _WINDOWS_A_DAY + rng.randrange(_WINDOWS_A_DAY): day for day in days}
    for window in range(28 * _WINDOWS_A_DAY):
        previous, detector = detector, series.observe(detector, window)
        alarms += detector.drifting and not previous.drifting
        if window in falls and not detector.drifting:
            delays[falls[window]] = series.runs_to_alarm(detector, window)
    return Month(alarms, delays)


def months(trials: int) -> Iterator[Figure]:
    for case, weekend in (("daily cycle of 5 points", 0.0), ("and weekends 5 points lower", 0.05)):
        results = repeat(case, trials, partial(month, daily=0.05, weekend=weekend))
        alarms = sum(result.alarms for result in results) / trials
        measured = f"{alarms:.2f} false alarms in 28 days, over {trials} series"
        yield Figure(case, measured, "at most 0.5", alarms <= 0.5)
        for period, days in _FALL_DAYS.items():
            runs = [
                runs for result in results for day, runs in result.delays.items() if day in days
            ]
            yield delay(f"{case}: a fall of 10, {period}", "alarm", runs, 550)


def first_day(trials: int) -> Iterator[Figure]:
    def runs_to_alarm(rng: Random) -> float:
        series, detector = Series(rng, 0.0, 0.0), Detector()
        for window in range(_WINDOWS_A_DAY // 2):
            detector = series.observe(detector, window)
        return math.inf if detector.drifting else series.runs_to_alarm(detector, window)

    case = "no cycle: a fall of 10, half a day in"
    yield delay(case, "alarm", repeat(case, trials, runs_to_alarm), 550)


def segmented(
    rng: Random, runs: int, hard_share: Callable[[int], float], fall: Callable[[int], float]
) -> Iterator[StreamRow]:
    """Easy runs pass 80% of the time, and hard ones 50%. Both functions take the run's number."""
    for run in range(runs):
        hard = rng.random() < hard_share(run)
        score = float(rng.random() < (0.5 if hard else 0.8) - fall(run))
        yield StreamRow("s", _START + run * DAY / RUNS_A_DAY, score, "hard" if hard else "easy")


def mixes(trials: int) -> Iterator[Figure]:
    def falls(rng: Random, fall: float) -> list[tuple[int, bool]]:
        rows = segmented(
            rng,
            30_000,
            lambda run: 0.7 if run >= 20_000 else 0.2,
            lambda run: fall * (run >= 20_000),
        )
        return [(found.runs - 20_000, found.mix is None) for found in replay(rows)]

    case = "hard runs go from 20% to 70% of the mix"
    results = repeat(case, trials, partial(falls, fall=0.0))
    only_mix = [bool(found) and not any(alarm for _, alarm in found) for found in results]
    yield rate(case, "reported as that, with no alarm in a day", only_mix, at_least=0.9)
    case = "the same, and each segment falls by 10"
    results = repeat(case, trials, partial(falls, fall=0.1))
    runs = [next((n for n, alarm in found if alarm and n > 0), math.inf) for found in results]
    yield delay(case, "alarm", runs)
