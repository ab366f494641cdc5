import math

import pytest

from trimtab.evidence.measure import Measure, objective_of


def test_the_worst_value_follows_the_direction():
    assert Measure("passed", "higher", 0, 1).worst == 0
    assert Measure("seconds", "lower", 0, 60).worst == 60


@pytest.mark.parametrize(
    ("value", "clamped"),
    [(-1, 0), (3, 3), (99, 60), (None, None), (math.nan, None), (math.inf, None)],
)
def test_values_are_capped_and_non_numbers_are_missing(value, clamped):
    assert Measure("seconds", "lower", 0, 60).clamp(value) == clamped


@pytest.mark.parametrize(
    ("better", "carried", "control", "candidate", "past"),
    [
        ("lower", 1.0, 10, 10.5, False),
        ("lower", 1.0, 10, 10.6, True),
        ("higher", 1.0, 10, 9.5, False),
        ("higher", 1.0, 10, 9.4, True),
        ("higher", 1.0, -10, -10.4, False),
        ("higher", 1.0, -10, -10.6, True),
        ("lower", 1.04, 10, 10.05, False),
        ("lower", 1.04, 10, 10.2, True),
        ("higher", 0.96, 10, 9.8, True),
        ("lower", 0.5, 10, 10.6, True),
        ("lower", 1.2, 10, 10, True),
        ("lower", 0.0, 10, 10, False),
        ("lower", 1.0, 0, 0, False),
        ("lower", 1.0, 0, 0.01, True),
        ("higher", 1.0, 0, 0.01, False),
    ],
)
def test_the_margin_holds_against_the_parent_and_the_last_approved_version(
    better, carried, control, candidate, past
):
    measure = Measure("guardrail", better, -100, 100, carried=carried)
    assert measure.past_margin(control, candidate) is past


@pytest.mark.parametrize(
    "fault",
    [{"high": 0}, {"high": math.inf}, {"margin": -1}, {"carried": math.nan}, {"better": "up"}],
)
def test_a_senseless_measure_is_refused_by_name(fault):
    with pytest.raises(ValueError, match="tokens"):
        Measure(**{"name": "tokens", "better": "lower", "low": 0, "high": 1, **fault})


def test_the_gate_needs_an_objective():
    with pytest.raises(ValueError, match="exactly one objective"):
        objective_of([Measure("passed", "higher", 0, 1)])


@pytest.mark.parametrize(
    ("rate", "gain"),
    [
        (0.5, 0.045),
        (0.7, 0.045),
        (0.95, 0.021),
        (0.99, 0.005),
        (1, 0.0025),
        (0.02, 0.01),
        (0, 0.0025),
    ],
)
@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_gain_worth_having_shrinks_towards_the_ends_of_a_rate(better, rate, gain):
    measure = Measure("rate", better, 0, 1)
    found = measure.worthwhile_gain(rate, math.sqrt(rate * (1 - rate)))
    assert found == pytest.approx(gain, rel=0.02)


@pytest.mark.parametrize("cap", [60, 1e6])
@pytest.mark.parametrize(("deviation", "saving"), [(0, 0.02), (1, 0.098), (2, 0.18), (20, 0.18)])
def test_a_saving_worth_having_follows_the_cost_and_not_its_cap(cap, deviation, saving):
    assert Measure("seconds", "lower", 0, cap).worthwhile_gain(2, deviation) == pytest.approx(
        saving
    )
