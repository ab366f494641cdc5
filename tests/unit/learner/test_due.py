from datetime import UTC, datetime, timedelta

import pytest

from trimtab.learner.lessons.due import due_at
from trimtab.schemas.definition import Plan

LAST = datetime(2026, 3, 2, tzinfo=UTC)


def due(every, runs, hours=0, requested=False, **plan):
    at = due_at(Plan(every=every, **plan), new_runs=runs, requested=requested, last_at=LAST)
    return at is not None and at <= LAST + timedelta(hours=hours)


def test_a_count_of_runs_is_due_at_that_count_whatever_the_time():
    assert due("200 runs", 200)
    assert not due("200 runs", 199, hours=9999)


@pytest.mark.parametrize(("every", "hours"), [("hourly", 1), ("daily", 24), ("weekly", 168)])
def test_a_period_needs_both_its_time_and_enough_runs(every, hours):
    assert due(every, 30, hours, min_runs=30)
    assert not due(every, 30, hours - 0.01, min_runs=30)
    assert not due(every, 29, hours, min_runs=30)


def test_a_request_is_due_at_once_if_there_is_anything_new():
    assert due("weekly", 1, requested=True)
    assert not due("weekly", 0, requested=True)
