"""Detecting that scores fell with no change of version, and that they recovered.

This is Page's (1954) CUSUM on window sums, against a forecast: the baseline's level, the daily and
weekly cycle, and any shift in the mix. Scores that are worse than that by more than a slack open an
excursion. If it comes back within the slack it was noise, and only then does it join the baseline.
If it grows too unlikely it is drift. Runs are assumed to be independent, given the forecast.
"""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from trimtab.evidence import _cycle, _first_week, mix
from trimtab.evidence._detector import WARM_UP, Shift, Sums, slack_of
from trimtab.evidence._detector import Detector as Detector
from trimtab.evidence.measure import Measure
from trimtab.schemas.evidence import MixShift

_FEWEST_RUNS = 30
_THRESHOLD = 9.0
"""In log likelihood. `make calibrate` measures the delay and the false alarms that it gives."""
_OUTGROWN = 10
"""An excursion this many times the baseline's size, and still no drift, corrects the baseline."""

_DEEPEST_TROUGH = 4
"""In slacks: the most to learn from a drift that has ended, which may have been an outage."""
_HOUR, _DAY, _WEEK = timedelta(hours=1), timedelta(days=1), timedelta(weeks=1)
_RUNS_PER_REVIEW, _TIME_PER_REVIEW = 500, timedelta(minutes=10)


class Review(msgspec.Struct, frozen=True):
    """The runs that `review` needs. None that started before `earliest` belongs to the series.

    `before` is as `mix.reference` gives it. The recent runs are the latest from `recent_since` to
    the end of the window, up to `mix.RECENT_RUNS`.
    """

    before: list[tuple[datetime, int]]
    recent_since: datetime
    earliest: datetime


def observe(
    detector: Detector, measure: Measure, *, at: datetime, count: int, total: float, squares: float
) -> Detector:
    """The detector after one more closed window: its scores' count, sum and sum of squares."""
    if count < 0 or not (math.isfinite(total) and math.isfinite(squares)):
        raise ValueError(
            f"{measure.name}: the window at {at} needs a count of 0 or more and finite sums, "
            f"not count {count}, total {total} and squares {squares}"
        )
    if count == 0:
        return detector
    hour = _cycle.hour_of_week(at)
    if not detector.latest_hour or not timedelta() <= at - detector.latest_hour < _HOUR:
        detector = _start_hour(detector, at)
    given = detector.inherited[hour] if detector.inherited else 0.0
    if shift := detector.mix:
        given += shift.effect.change
        detector = replace(detector, mix=replace(shift, runs=shift.runs + count))
    window = Sums(count, total, squares, count * given, count * detector.cycle)
    hours = _cycle.merged(detector.excursion_hours, {hour: (count, total - window.given)})
    detector = replace(detector, excursion_hours=hours)
    if detector.drifting:
        return _watch_for_recovery(detector, measure, window)
    if detector.baseline.count < WARM_UP:
        return _absorb(replace(detector, excursion=window))
    if _first_week.applies(detector, at):
        window = replace(window, followed=count * _first_week.followed(detector, measure))
    excursion, opened = detector.excursion + window, detector.opened or at
    return _judge(replace(detector, excursion=excursion, opened=opened), measure, at)


def due_review(previous: Detector, detector: Detector, at: datetime) -> Review | None:
    """What to fetch for `review`, if this window raised an alarm or a shift is due for a look."""
    shift, earliest = detector.mix, detector.started or at
    if detector.onset and not previous.drifting:
        return Review(
            mix.reference(shift.onset if shift else detector.onset), detector.onset, earliest
        )
    if shift and shift.runs >= _RUNS_PER_REVIEW and at - shift.reviewed_at >= _TIME_PER_REVIEW:
        return Review(mix.reference(shift.onset), shift.reviewed_at, earliest)
    return None


def review(
    previous: Detector,
    detector: Detector,
    measure: Measure,
    *,
    at: datetime,
    before: Sequence[mix.Sample],
    recent: Sequence[mix.Sample],
) -> tuple[Detector, MixShift | None]:
    """The detector with the recent mix allowed for, and the shift if a new one explains an alarm.

    The alarm stands if what the mix leaves unexplained is drift by itself.
    """
    effect, earlier, onset = mix.effect(measure, before, recent), detector.mix, detector.onset
    began = earlier.onset if earlier else onset or at
    detector = replace(detector, mix=Shift(effect, began, at) if effect else None)
    if previous.drifting or not onset or not effect:
        return detector, None
    more = effect.change - (earlier.effect.change if earlier else 0.0)
    detector = replace(
        detector,
        excursion=detector.excursion.crediting(more),
        excursion_hours=_cycle.shifted(detector.excursion_hours, -more),
    )
    detector = _judge(detector, measure, at)
    return detector, None if detector.drifting or earlier else effect.shift


def successor(detector: Detector) -> Detector:
    """A detector for the series of other versions. It learns its own level, and keeps the cycle."""
    latest, known_at = detector.latest_hour, detector.cycle_known_at
    if not (detector.started and latest and known_at):
        return Detector(inherited=detector.inherited, cycle_known_at=known_at)
    own = _fit(detector, latest - detector.started)
    inherited = detector.inherited or (0.0,) * _cycle.WEEK
    cycle = tuple(a + b for a, b in zip(own, inherited, strict=True))
    return Detector(
        inherited=cycle if any(cycle) else (),
        cycle_known_at=known_at if known_at <= latest else None,
    )


def accept(detector: Detector) -> Detector:
    """Start a new baseline from the runs to come.

    The level is not kept: the runs since the onset may mix several, and a baseline made of them
    would raise the same alarm again. The cycle is kept, with a new first week in case it changed.
    """
    return replace(successor(detector), cycle_known_at=None)


def _start_hour(detector: Detector, at: datetime) -> Detector:
    if (shift := detector.mix) and at - shift.onset > _WEEK and not detector.excursion.count:
        # A mix that has lasted a week is the usual one.
        detector = replace(
            detector,
            baseline=detector.baseline.crediting(-shift.effect.change),
            hours=_cycle.shifted(detector.hours, shift.effect.change),
            mix=None,
        )
    started, hour = detector.started or at, _cycle.hour_of_week(at)
    return replace(
        detector,
        started=started,
        cycle_known_at=detector.cycle_known_at or at + _WEEK,
        latest_hour=at.replace(minute=0, second=0, microsecond=0),
        cycle=_fit(detector, at - started)[hour],
    )


def _fit(detector: Detector, age: timedelta) -> list[float]:
    """The cycle's term for each hour of the week. It is 0 until a whole day has been seen."""
    baseline = detector.baseline
    if age < _DAY or baseline.count < WARM_UP:
        return [0.0] * _cycle.WEEK
    return _cycle.fit(detector.hours, baseline.level, baseline.variance, weekly=age >= _WEEK)


def _judge(detector: Detector, measure: Measure, at: datetime) -> Detector:
    """Close the excursion, leave it open, or call it drift."""
    baseline, excursion = detector.baseline, detector.excursion
    slack = slack_of(measure, baseline.level, baseline.variance)
    fall = measure.sign * (baseline.level + excursion.offset - excursion.mean)
    if fall <= slack:
        return _absorb(detector)
    # The excursion's own variance keeps a lone extreme value from passing for a shift, and the
    # second term allows for the error in the baseline.
    variance = max(baseline.variance, excursion.variance, slack**2)
    squared_error = variance * (1 / excursion.count + 1 / baseline.count)
    least = _first_week.LEAST_FALL * slack if _first_week.applies(detector, at) else slack
    convincing = fall >= least and _convincing(excursion, fall - slack, slack, squared_error)
    if convincing and not _first_week.is_daily_wave(detector, at, slack):
        return replace(detector, drifting=True)
    if excursion.count > _OUTGROWN * baseline.count or fall + math.sqrt(squared_error) < least:
        return _absorb(detector)
    return replace(detector, drifting=False)


def _absorb(detector: Detector) -> Detector:
    """Let the excursion join the baseline."""
    baseline, excursion = detector.baseline + detector.excursion, detector.excursion
    count, distance = detector.recent
    kept = max(0, min(count, _first_week.RECENT_RUNS - excursion.count))
    latest = excursion.level - excursion.cycle / excursion.count - baseline.level
    count = kept + excursion.count
    return replace(
        detector,
        drifting=False,
        baseline=baseline,
        excursion=Sums(),
        opened=None,
        hours=_cycle.merged(detector.hours, detector.excursion_hours),
        excursion_hours={},
        recent=(count, (kept * distance + excursion.count * latest) / count),
    )


def _watch_for_recovery(detector: Detector, measure: Measure, window: Sums) -> Detector:
    baseline, excursion = detector.baseline, detector.excursion
    recovery = detector.recovery + window
    variance = max(baseline.variance, excursion.variance)
    slack = slack_of(measure, baseline.level, variance)
    excess = slack - measure.sign * (baseline.level + recovery.offset - recovery.mean)
    if excess <= 0:
        return replace(detector, excursion=excursion + recovery, recovery=Sums())
    squared_error = max(variance, recovery.variance, slack**2) / recovery.count
    if not _convincing(recovery, excess, slack, squared_error):
        return replace(detector, recovery=recovery)
    # A fall that passed, at hours of the week never seen otherwise, may be a deep cycle.
    deepest = baseline.level - measure.sign * _DEEPEST_TROUGH * slack
    better = max if measure.better == "higher" else min
    troughs = {
        hour: (count, better(total, count * deepest))
        for hour, (count, total) in detector.excursion_hours.items()
        if hour not in detector.hours
    }
    return replace(
        detector,
        drifting=False,
        excursion=Sums(),
        recovery=Sums(),
        opened=None,
        hours=detector.hours | troughs,
        excursion_hours={},
    )


def _convincing(runs: Sums, excess: float, slack: float, squared_error: float) -> bool:
    """Whether a mean that is `excess` beyond the slack is too far beyond it for chance.

    The first ratio is the CUSUM's, for a shift of twice the slack. The second finds a far larger
    shift sooner. It fits the shift to the data, and is halved to pay for that freedom.
    """
    log_ratio = max(2 * slack * excess, excess**2 / 4) / squared_error
    return runs.count >= _FEWEST_RUNS and log_ratio >= _THRESHOLD
