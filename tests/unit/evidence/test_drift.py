import math
from datetime import UTC, datetime, timedelta
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.evidence.drift import Detector, accept, observe, successor
from trimtab.evidence.measure import Measure

PASSED = Measure("passed", "higher", 0, 1)
SECONDS = Measure("seconds", "lower", 0, 60)
START = datetime(2026, 1, 1, tzinfo=UTC)


def passes(detector, rate, windows, size=100, day=0):
    for minute in range(windows):
        at = START + timedelta(days=day, minutes=minute)
        detector = observe(
            detector, PASSED, at=at, count=size, total=rate * size, squares=rate * size
        )
    return detector


def durations(detector, values):
    for value in values:
        detector = observe(detector, SECONDS, at=START, count=1, total=value, squares=value**2)
    return detector


def typical(count, factor=1.0):
    rng = Random(count)
    return [0.05 * factor * rng.lognormvariate(0, 0.5) for _ in range(count)]


def test_an_empty_detector_knows_nothing():
    detector = Detector()
    assert (detector.before, detector.after, detector.onset) == (None, None, None)
    assert not detector.drifting


def test_a_fall_is_reported_with_its_onset_and_never_absorbed():
    detector = passes(passes(Detector(), 0.7, 50), 0.6, 2_000, day=1)
    assert detector.drifting
    assert (detector.before, detector.after) == pytest.approx((0.7, 0.6))
    assert detector.onset == START + timedelta(days=1)


def test_drift_ends_when_scores_recover_but_not_when_they_half_recover():
    fallen = passes(passes(Detector(), 0.7, 50), 0.4, 10)
    assert passes(fallen, 0.55, 100).drifting
    recovered = passes(fallen, 0.7, 10)
    assert (recovered.drifting, recovered.onset) == (False, None)
    assert recovered.before == pytest.approx(0.7)


def test_accepting_makes_the_new_level_the_baseline():
    fallen = passes(passes(Detector(), 0.7, 50), 0.5, 10)
    settled = passes(accept(fallen), 0.5, 50)
    assert (settled.drifting, settled.before) == (False, pytest.approx(0.5))
    assert passes(settled, 0.3, 10).drifting


@pytest.mark.parametrize(("rate", "drifting"), [(0.9, False), (0.69, False), (0.65, True)])
def test_at_high_volume_only_a_fall_that_matters_is_drift(rate, drifting):
    steady = passes(Detector(), 0.7, 5, size=100_000)
    assert passes(steady, rate, 20, size=100_000).drifting is drifting


def test_a_slow_decline_is_noticed():
    detector = passes(Detector(), 0.7, 50)
    for step in range(300):
        detector = passes(detector, 0.7 - step * 0.0005, 1)
    assert detector.drifting


def test_a_lucky_start_is_corrected_without_an_alarm():
    detector = passes(passes(Detector(), 0.76, 2), 0.7, 100)
    assert (detector.drifting, detector.before) == (False, pytest.approx(0.7, abs=0.005))


def test_a_perfect_record_survives_one_failure_but_not_many():
    perfect = passes(Detector(), 1.0, 50)
    assert not passes(perfect, 0.0, 1, size=1).drifting
    assert passes(perfect, 0.8, 3).drifting


@pytest.mark.parametrize(("factor", "drifting"), [(0.5, False), (1.3, True), (100, True)])
def test_costs_drift_upwards(factor, drifting):
    steady = durations(Detector(), typical(2_000))
    assert durations(steady, typical(400, factor)).drifting is drifting


def test_one_timeout_is_not_drift():
    assert not durations(Detector(), [*typical(2_000), 60.0, *typical(500)]).drifting


def hourly(detector, rate, hours):
    """The detector after these hours of 400 runs each, and the hours at which it raised alarms."""
    alarms = []
    for hour in hours:
        total, previous = 400 * rate(hour), detector
        at = START + timedelta(hours=hour)
        detector = observe(detector, PASSED, at=at, count=400, total=total, squares=total)
        alarms += [hour] * (detector.drifting and not previous.drifting)
    return detector, alarms


def cycling(daily, weekend, phase=0):
    def rate(hour):
        wave = daily * math.sin(math.tau * (hour + phase) / 24)
        return 0.7 + wave - weekend * ((hour + 5) // 24 % 7 >= 5)

    return rate


@pytest.mark.parametrize("phase", [0, 6, 12, 18])
def test_a_daily_and_weekly_cycle_raises_no_alarm_and_hides_no_fall(phase):
    rate = cycling(0.05, 0.05, phase)
    detector, alarms = hourly(Detector(), rate, range(400))
    assert alarms == []
    fallen, alarms = hourly(detector, lambda hour: rate(hour) - 0.1, range(400, 402))
    assert alarms == [401]
    assert fallen.before - fallen.after == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(("daily", "weekend"), [(0.12, 0), (0, 0.12)])
def test_a_deep_cycle_raises_one_alarm_and_is_then_known(daily, weekend):
    assert len(hourly(Detector(), cycling(daily, weekend), range(500))[1]) == 1


def test_an_outage_is_not_learned_as_the_cycle_once_that_is_known():
    def rate(hour):
        return 0.55 if hour > 168 and 30 <= hour % 168 < 34 else 0.7

    assert hourly(Detector(), rate, range(540))[1] == [198, 366, 534]


def test_a_small_fall_in_the_first_week_is_reported_in_the_second():
    _, alarms = hourly(Detector(), lambda hour: 0.7 if hour < 96 else 0.63, range(240))
    assert len(alarms) == 1
    assert alarms[0] >= 168


def test_a_new_version_keeps_the_cycle_and_learns_its_own_level():
    rate = cycling(0.05, 0.12)
    old, _ = hourly(Detector(), rate, range(340))
    new, alarms = hourly(successor(old), lambda hour: rate(hour) + 0.1, range(340, 520))
    assert alarms == []
    assert hourly(new, lambda hour: rate(hour) + 0.04, range(520, 530))[0].drifting


@pytest.mark.parametrize("drifting", [False, True])
def test_a_detector_that_the_first_release_stored_goes_on(drifting):
    stored = {
        "drifting": drifting,
        "baseline": {"count": 5_000, "total": 3_500.0, "squares": 3_500.0},
        "excursion": {"count": 300, "total": 180.0, "squares": 180.0},
        "recovery": {"count": 0, "total": 0.0, "squares": 0.0},
        "opened": "2025-12-31T23:00:00Z",
    }
    detector = msgspec.convert(stored, Detector)
    assert passes(detector, 0.6, 3).fall() == (
        START - timedelta(hours=1),
        pytest.approx(0.7),
        pytest.approx(0.6),
    )
    assert not passes(detector, 0.7, 20).drifting


def test_a_window_of_nan_is_refused():
    with pytest.raises(ValueError, match="finite sums"):
        passes(Detector(), float("nan"), 1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 100_000), st.floats(0, 3)), max_size=20))
def test_any_history_can_be_stored_and_drift_always_means_worse(history):
    detector, day = Detector(), 0
    for rate, size, days in history:
        detector = passes(detector, rate, 1, size, day := day + days)
        assert msgspec.json.decode(msgspec.json.encode(detector), type=Detector) == detector
        assert (detector.onset is not None) == detector.drifting
        assert not detector.drifting or detector.after < detector.before
