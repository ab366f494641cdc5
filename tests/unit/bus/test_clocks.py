from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.bus.clocks import not_after
from trimtab.bus.codec import EventError, encode_checked
from trimtab.schemas.instances import InstanceReport
from trimtab.schemas.runs import Feedback, Run, Step, Trace
from trimtab.schemas.spans import Span, Spans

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


def events_with(at):
    """One for each place where a producer gives a time that the ledger keeps."""
    step = Step(id="s", name="n", started_at=NOW, ended_at=at)

    def spans(**fields):
        span = Span(**{"id": "s", "started_at": NOW, "ended_at": NOW, **fields})
        return Spans(trace_id="t", agents=("a",), spans=(span,))

    return [
        run(at, None),
        spans(started_at=at),
        spans(run=run(at, None)),
        run(NOW, at),
        spans(ended_at=at),
        spans(step=step),
        Trace(run_id="r", agent="a", steps=(step,)),
        Feedback(id="f", agent="a", run_id="r", name="n", value=1, at=at),
        InstanceReport(agent="a", instance="i", started_at=at, at=NOW),
        InstanceReport(agent="a", instance="i", started_at=NOW, at=at),
    ]


@pytest.mark.parametrize("text", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"])
def test_a_time_that_utc_cannot_express_is_refused_wherever_it_is(text):
    for event in events_with(datetime.fromisoformat(text)):
        with pytest.raises(EventError, match=f"at` is {text[:19]}"):
            encode_checked(event)


def test_a_zero_time_is_refused_only_as_the_start_of_a_run():
    events = events_with(datetime.fromisoformat("0001-01-01T00:00:00Z"))

    for event in events[:3]:
        with pytest.raises(EventError, match="before 1970"):
            encode_checked(event)
    assert all(map(encode_checked, events[3:] + events_with(datetime.fromtimestamp(0, UTC))))
