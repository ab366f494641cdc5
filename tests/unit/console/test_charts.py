from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.console.pages import charts
from trimtab.learner.queries.history import Point
from trimtab.promoter.domain import looks
from trimtab.schemas.evidence import Contrast, Evidence

START = datetime(2026, 1, 1, tzinfo=UTC)


def evidence(units, log_e=0.0):
    return Evidence(
        stage="canary",
        verdict="hold",
        reason="",
        alpha=0.05,
        units=units,
        runs=units,
        log_e_better=log_e,
    )


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=8))
def test_every_score_lies_within_its_chart(means):
    points = [Point(START + timedelta(hours=n), mean, 1) for n, mean in enumerate(means)]

    chart = charts.scores(points, [])

    assert all(0 <= dot.x <= 100 and 0 <= dot.y <= 100 for dot in chart.lines["accent"])
    assert 2 <= len(chart.y_ticks) <= 7


@pytest.mark.parametrize(("log_e", "proven"), [(2.9, False), (3.1, True)])
def test_evidence_crosses_its_line_when_it_is_proof(log_e, proven):
    found = evidence(100, log_e)

    chart = charts.evidence(looks.extended((), found), found)

    assert (chart.lines["good"][-1].y < chart.levels[0].at) == proven


def test_a_long_history_of_looks_stays_bounded_and_even():
    history = ()
    for units in range(1, 3001):
        history = looks.extended(history, evidence(units))

    kept = [look.units for look in history]
    assert (len(kept), kept[0], kept[-1]) == (looks.MOST, 1, 3000)
    assert max(b - a for a, b in pairwise(kept)) < 3 * 3000 / looks.MOST


@pytest.mark.parametrize(
    ("low", "better", "tone"), [(0.1, "higher", "good"), (0.1, "lower", "bad"), (-0.1, "lower", "")]
)
def test_an_interval_is_coloured_only_when_it_leaves_out_zero(low, better, tone):
    counts = {
        "control_units": 9,
        "candidate_units": 9,
        "control_coverage": 1,
        "candidate_coverage": 1,
    }
    contrast = Contrast(
        verifier="v", objective=True, control=1, candidate=2, low=low, high=2, **counts
    )

    assert charts.interval(contrast, better).tone == tone
