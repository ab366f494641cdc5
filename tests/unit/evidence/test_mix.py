from random import Random

import pytest
from msgspec.structs import replace

from benchmarks.calibrate.cycles import segmented
from trimtab.evidence import mix
from trimtab.evidence.drift_replay import replay
from trimtab.evidence.measure import Measure

PASSED = Measure("passed", "higher", 0, 1)


def samples(**tenants):
    """Each tenant's runs and pass rate. A label that is unique to each run explains nothing."""
    return [
        mix.Sample({"tenant": tenant, "label.id": f"{tenant}{n}"}, float(n < rate * runs))
        for tenant, (runs, rate) in tenants.items()
        for n in range(runs)
    ]


BEFORE = samples(easy=(1600, 0.8), hard=(400, 0.5))


def falls(runs, hard_share, fall=lambda run: 0):
    return replay(segmented(Random(1), runs, hard_share, fall))


def test_a_shift_accounts_for_what_the_old_scores_would_give_in_the_new_mix():
    effect = mix.effect(PASSED, BEFORE, samples(easy=(150, 0.8), hard=(350, 0.1)))
    assert effect.change == pytest.approx(-0.15)
    assert str(effect.shift) == "tenant hard went from 20% to 70% of the runs"


@pytest.mark.parametrize(
    "after",
    [
        samples(easy=(400, 0.6), hard=(100, 0.3)),
        samples(easy=(200, 0.8), hard=(50, 0.5), new=(250, 0.2)),
        samples(easy=(500, 0.6)),
        [],
    ],
    ids=["same mix", "a new bad tenant", "an easier mix", "no runs"],
)
def test_nothing_else_is_excused(after):
    assert mix.effect(PASSED, BEFORE, after) is None


def test_a_shift_is_reported_once_and_a_later_fall_is_still_an_alarm():
    shift, alarm = falls(
        16_000, lambda run: 0.7 if run >= 5_000 else 0.2, lambda run: 0.15 * (run >= 14_000)
    )
    assert (shift.mix.value, alarm.mix) == ("hard", None)
    assert 5_000 < shift.runs < 5_600
    assert 14_000 < alarm.runs < 14_600


def test_a_shift_that_has_passed_excuses_no_later_fall():
    shift, alarm = falls(
        14_000, lambda run: 0.7 if 5_000 <= run < 8_000 else 0.2, lambda run: 0.15 * (run >= 12_000)
    )
    assert shift.mix
    assert alarm.mix is None
    assert 12_000 < alarm.runs < 12_600


def test_a_mix_that_lasts_becomes_the_usual_one():
    rows = segmented(Random(1), 24_000, lambda run: 0.7 if run >= 5_000 else 0.2, lambda run: 0)
    slowly = [replace(row, time=row.time + 100 * run) for run, row in enumerate(rows)]
    assert [bool(fall.mix) for fall in replay(slowly)] == [True]


def test_without_its_segments_the_same_shift_is_an_alarm():
    rows = segmented(Random(1), 6_000, lambda run: 0.7 if run >= 5_000 else 0.2, lambda run: 0)
    assert [fall.mix for fall in replay(replace(row, segment="") for row in rows)] == [None]
