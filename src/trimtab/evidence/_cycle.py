"""The daily and weekly cycle of a series of scores, learned from its hours of the week.

The model is additive: an hour's mean is the level, plus a term for its hour of the day, plus one
for its hour of the week. Mallows's (1973) Cp chooses how smooth each term is, so a series with no
cycle, or with too few runs to show one, gets none and pays no noise for it.
"""

import cmath
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

DAY, WEEK = 24, 168

Hours = Mapping[int, tuple[int, float]]
"""The count and the sum of scores, by hour of the week."""

# How many hours on each side a moving average may take in.
_DAILY_REACHES = (0, 1, 2, 4)
_WEEKLY_REACHES = (0, 2, 6, 16)
_PENALTY = 2.5
"""The cost of each degree of freedom. Cp has 2, which finds a cycle in noise too often."""


class _Fit(NamedTuple):
    """A term for each hour, and its estimated squared error less that of no term at all."""

    risk: float
    terms: list[float]


def hour_of_week(at: datetime) -> int:
    return int(at.timestamp() // 3600) % WEEK


def merged(first: Hours, second: Hours) -> dict[int, tuple[int, float]]:
    hours = dict(first)
    for hour, (count, total) in second.items():
        earlier_count, earlier_total = hours.get(hour, (0, 0.0))
        hours[hour] = earlier_count + count, earlier_total + total
    return hours


def shifted(hours: Hours, by: float) -> dict[int, tuple[int, float]]:
    """The hours with `by` added to every score."""
    return {hour: (count, total + count * by) for hour, (count, total) in hours.items()}


def fit(hours: Hours, level: float, variance: float, *, weekly: bool) -> list[float]:
    """How far from `level` each hour of the week is expected to be."""
    cells = [hours.get(hour, (0, 0.0)) for hour in range(WEEK)]
    counts = [count for count, _ in cells]
    excess = [total - count * level for count, total in cells]
    by_hour = [sum(counts[h::DAY]) for h in range(DAY)], [sum(excess[h::DAY]) for h in range(DAY)]
    day = _CyclicSums(*by_hour, variance)
    daily = min(day.none(), *map(day.moving_average, _DAILY_REACHES)).terms * (WEEK // DAY)
    if not weekly:
        return daily
    rest = [total - n * term for total, n, term in zip(excess, counts, daily, strict=True)]
    week = _CyclicSums(counts, rest, variance)
    best = min(week.none(), week.whole_days(), *map(week.moving_average, _WEEKLY_REACHES))
    return [of_day + of_week for of_day, of_week in zip(daily, best.terms, strict=True)]


def step_over_wave(before: Hours, after: Hours, ridge: float) -> float:
    """How much more of the sum of squares a step between the two explains than a daily sine wave.

    `ridge`, in runs, keeps the wave modest: a large enough one would fit any few hours.
    """
    cells = [*before.items(), *after.items()]
    runs = sum(count for _, (count, _) in cells)
    mean = sum(total for _, (_, total) in cells) / runs
    points = [(n, total - n * mean, cmath.rect(1, cmath.tau * h / DAY)) for h, (n, total) in cells]
    later = sum(count for count, _ in after.values())
    if later == runs:
        return cmath.inf
    jump = sum(total - count * mean for count, total in after.values())
    step = jump**2 * runs / (later * (runs - later))

    # Least squares on the cosine and the sine, as the parts of one complex number.
    centre = sum(count * angle for count, _, angle in points) / runs
    pull = sum(excess * angle for _, excess, angle in points)
    spread = sum(count * abs(angle - centre) ** 2 for count, _, angle in points) + 2 * ridge
    skew = sum(count * (angle - centre) ** 2 for count, _, angle in points)
    fitted = spread * abs(pull) ** 2 - (skew * pull.conjugate() ** 2).real
    return float(step - 2 * fitted / (spread**2 - abs(skew) ** 2))


class _CyclicSums:
    """Counts and sums round a cycle, for fitting each place by the mean of an arc that holds it."""

    def __init__(self, counts: Sequence[int], totals: Sequence[float], variance: float) -> None:
        self._cells = list(zip(counts, totals, strict=True))
        self._counts = list(accumulate([*counts] * 3, initial=0))
        self._totals = list(accumulate([*totals] * 3, initial=0.0))
        self._cost = _PENALTY * variance

    def none(self) -> _Fit:
        return _Fit(0.0, [0.0] * len(self._cells))

    def moving_average(self, reach: int) -> _Fit:
        means, risk = [], 0.0
        for middle, (count, total) in enumerate(self._cells):
            near, mean = self._arc(middle - reach, middle + reach + 1)
            risk += mean * (count * mean - 2 * total) + self._cost * count / (near or 1)
            means.append(mean)
        return _Fit(risk, means)

    def whole_days(self) -> _Fit:
        """A mean for each day, with midnight where it fits best: a weekend has sharp edges."""

        def days(midnight: int) -> list[tuple[int, float]]:
            return [self._arc(start, start + DAY) for start in range(midnight, WEEK, DAY)]

        explained, midnight = max((sum(n * m * m for n, m in days(h)), h) for h in range(DAY))
        means = [mean for _, mean in days(midnight)]
        by_hour = [means[(hour - midnight) // DAY] for hour in range(WEEK)]
        return _Fit(self._cost * len(means) - explained, by_hour)

    def _arc(self, start: int, end: int) -> tuple[int, float]:
        size = len(self._cells)
        count = self._counts[size + end] - self._counts[size + start]
        total = self._totals[size + end] - self._totals[size + start]
        return count, total / count if count else 0.0
