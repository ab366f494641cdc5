import pytest

from trimtab.datasets import DataError, read_score_streams
from trimtab.datasets.score_streams import StreamRow

NOON = 1772366400.0


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-01T12:00:00Z",
        "2026-03-01 12:00",
        "2026-03-01 12:00:00 UTC",
        "2026-03-01 13:00:00.000+01",
        "1772366400",
        "1772366400.000",
    ],
)
def test_a_time_is_iso_8601_or_seconds_and_utc_unless_it_says_otherwise(saved, time):
    rows = read_score_streams(saved(f"stream,time,score\na,{time},true\n", "a.csv"))
    assert rows == [StreamRow("a", NOON, 1.0, "")]


def test_streams_keep_their_own_order_and_a_blank_is_missing(saved):
    file = saved("stream,time,score,segment\na,9,,eu\nb,3,0.5,\na,9,1,7\n", "a.csv")
    assert read_score_streams(file) == [
        StreamRow("a", 9, None, "eu"),
        StreamRow("b", 3, 0.5, ""),
        StreamRow("a", 9, 1, "7"),
    ]


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("4", "Sort the file by time"),
        ("", "has no time"),
        *(
            (time, "Write it like 2026")
            for time in ("01/03/2026", "2026-13-01", "0001-01-01", "1772366400000", "-5", "nan")
        ),
    ],
)
def test_a_bad_time_names_its_line(saved, time, message):
    with pytest.raises(DataError, match=f"3.*{message}"):
        read_score_streams(saved(f"stream,time,score\na,5,1\na,{time},1\n", "a.csv"))


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(saved):
    with pytest.raises(DataError, match="day number"):
        read_score_streams(saved("stream,time,score\na,46082.5,1\na,46083.25,1\n", "a.csv"))
