from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.evidence import budget
from trimtab.evidence.budget import Budget

START = datetime(2026, 1, 1, tzinfo=UTC)
YEAR = timedelta(days=365)


def test_what_a_streak_spent_and_what_remains_make_ten_percent():
    assert [budget.alpha(n) for n in range(3)] == pytest.approx([0.05, 0.1 / 6, 0.1 / 12])
    for failures in (0, 1, 7, 500):
        spent = sum(budget.alpha(n) for n in range(failures))
        assert spent + budget.remaining(failures) == pytest.approx(0.1)


def test_attempts_at_one_time_spend_as_a_count_of_failures_does():
    left = Budget()
    for failures in range(20):
        assert left.alpha(START) == pytest.approx(budget.alpha(failures))
        assert Budget.after(failures).alpha(START) == pytest.approx(budget.alpha(failures))
        left = left.spend(START)


def test_time_refills_the_budget_and_no_further_than_full():
    spent = Budget.after(99).spend(START)
    assert spent.remaining(START + YEAR / 2) == pytest.approx(0.051, abs=1e-4)
    assert spent.alpha(START + 5 * YEAR) == 0.05


@settings(derandomize=True, deadline=None)
@given(st.lists(st.timedeltas(timedelta(), 3 * YEAR), min_size=1, max_size=200))
def test_no_schedule_spends_more_than_a_full_budget_and_its_refill_whatever_the_clock_does(times):
    left, spent = Budget(), 0.0
    for time in times:
        spent += left.alpha(START + time)
        left = left.spend(START + time)
    assert spent < 0.1 * (1 + (max(times) - min(times)) / YEAR)
