"""How much of a fall comes from who is being served, rather than from how well.

This is direct standardisation (Kitagawa 1955, "Components of a difference between two rates"): the
recent runs are given the scores that their segments had before. It assumes that a segment is fixed
before its run, so a label that records an outcome passes a real fall off as a shift of the mix.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from statistics import fmean
from typing import NamedTuple

import msgspec

from trimtab.evidence.measure import Measure
from trimtab.schemas.evidence import MixShift

RECENT_RUNS = 2000
"""The most runs to compare with those before the fall."""

_FEWEST_RUNS = 20
"""A segment with fewer earlier runs has no record, so its low scores are never excused."""
_STANDARD_ERRORS = 3


class Sample(NamedTuple):
    """One run's score, and its value in each dimension, such as the tenant or a label."""

    segments: Mapping[str, str]
    score: float


class Effect(msgspec.Struct, frozen=True):
    """A shift in one dimension, and the `change` in the mean score that it accounts for."""

    shift: MixShift
    change: float


def reference(onset: datetime) -> list[tuple[datetime, int]]:
    """The runs that stand for "before": up to so many of the latest before each of these times.

    They are from the same time of each day, since a mix that recurs daily is part of the cycle.
    """
    return [(onset - timedelta(days), 500 if days else 1500) for days in range(8)]


def effect(measure: Measure, before: Sequence[Sample], after: Sequence[Sample]) -> Effect | None:
    """The dimension whose shift has made the mean worst, if chance cannot explain it."""
    if not (before and after):
        return None
    dimensions = sorted({dimension for sample in before for dimension in sample.segments})
    effects = (_effect(measure, dimension, before, after) for dimension in dimensions)
    return min(filter(None, effects), key=lambda e: measure.sign * e.change, default=None)


def _effect(
    measure: Measure, dimension: str, before: Sequence[Sample], after: Sequence[Sample]
) -> Effect | None:
    scores = defaultdict(list)
    for sample in before:
        scores[sample.segments.get(dimension, "")].append(sample.score)
    recent = Counter(sample.segments.get(dimension, "") for sample in after)
    mean = fmean(sample.score for sample in before)
    variance = fmean((sample.score - mean) ** 2 for sample in before)

    changes, squared_error = {}, 0.0
    for value, earlier in scores.items():
        if len(earlier) >= _FEWEST_RUNS:
            share, gap = len(earlier) / len(before), fmean(earlier) - mean
            growth = recent[value] / len(after) - share
            changes[value] = growth * gap
            # Chance moves both a segment's record and its part of the recent runs.
            squared_error += growth**2 * variance / len(earlier) + share * gap**2 / len(after)
    change = math.fsum(changes.values())
    if -measure.sign * change <= _STANDARD_ERRORS * math.sqrt(squared_error):
        return None
    value = min(changes, key=lambda value: measure.sign * changes[value])
    shift = MixShift(
        dimension=dimension,
        value=value or "(none)",
        share_before=len(scores[value]) / len(before),
        share_after=recent[value] / len(after),
    )
    return Effect(shift, change)
