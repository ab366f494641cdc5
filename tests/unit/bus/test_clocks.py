from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from trimtab.bus.clocks import not_after
from trimtab.schemas.instances import InstanceReport
from trimtab.schemas.runs import Feedback, Run

NOW = datetime(2026, 3, 1, tzinfo=UTC)
APPENDED = NOW.timestamp() * 1000
YEAR, SECOND = timedelta(days=365), timedelta(seconds=1)
TIMES = st.datetimes(timezones=st.just(UTC))


def run(started_at, ended_at):
    return Run(id="r", agent="a", status="succeeded", started_at=started_at, ended_at=ended_at)


def test_a_run_from_next_year_ends_when_kafka_received_it_and_keeps_its_duration():
    assert not_after(run(NOW + YEAR, NOW + YEAR + SECOND), APPENDED) == run(NOW - SECOND, NOW)
    assert not_after(run(NOW + YEAR, None), APPENDED) == run(NOW, None)


def test_feedback_and_reports_from_next_year_take_kafkas_time():
    feedback = Feedback(id="f", agent="a", run_id="r", name="n", value=1, at=NOW + YEAR)
    report = InstanceReport(agent="a", instance="i", started_at=NOW, at=NOW + YEAR)

    assert [not_after(event, APPENDED).at for event in (feedback, report)] == [NOW, NOW]


def test_a_late_run_a_slightly_early_one_and_one_with_no_stamp_are_left_alone():
    for at, appended in ((NOW - YEAR, APPENDED), (NOW + 60 * SECOND, APPENDED), (NOW, -1)):
        assert not_after(run(at, at), appended) == run(at, at)


@given(TIMES, st.none() | TIMES)
def test_no_run_stays_in_the_future_whatever_its_times(started_at, ended_at):
    corrected = not_after(run(started_at, ended_at), APPENDED)

    assert max(corrected.started_at, corrected.ended_at or NOW) <= NOW + 60 * SECOND
    assert not_after(corrected, APPENDED) == corrected
