"""Allowances for a series that has not shown its cycle yet: its first night and first weekend.

A smaller fall than `LEAST_FALL` is learned rather than reported, and the forecast follows recent
runs part of the way down. The constants are set by simulation, in slacks where they are sizes.
"""

import math
from datetime import datetime, timedelta

from trimtab.evidence import _cycle
from trimtab.evidence._detector import Detector, slack_of
from trimtab.evidence.measure import Measure

LEAST_FALL = 2.3
RECENT_RUNS = 800
_MOST_FOLLOWED = 1.5
_STEP_MARGIN = 5
"""In variances: how much better than a wave a step must fit, since its start was chosen to fit."""


def applies(detector: Detector, at: datetime) -> bool:
    """Whether the series is in its first week, but past its first hour, when no cycle shows."""
    started, known_at = detector.started, detector.cycle_known_at
    if started is None or known_at is None:
        return False
    return at - started >= timedelta(hours=1) and at < known_at


def followed(detector: Detector, measure: Measure) -> float:
    """How far the forecast follows recent runs: only downwards, and only beyond their noise."""
    (count, distance), baseline = detector.recent, detector.baseline
    fall = -measure.sign * distance - math.sqrt(baseline.variance / max(1, count))
    limit = _MOST_FOLLOWED * slack_of(measure, baseline.level, baseline.variance)
    return -measure.sign * min(max(0.0, fall), limit)


def is_daily_wave(detector: Detector, at: datetime, slack: float) -> bool:
    """Whether, on the first day, a daily wave explains the excursion about as well as a step."""
    variance, age = detector.baseline.variance, at - (detector.started or at)
    if not (variance and applies(detector, at) and age < timedelta(days=1)):
        return False
    gap = _cycle.step_over_wave(detector.hours, detector.excursion_hours, variance / slack**2)
    return gap < _STEP_MARGIN * variance
