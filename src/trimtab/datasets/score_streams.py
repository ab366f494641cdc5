"""Recorded scores in time order, for replaying the drift detector."""

import sys
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from trimtab.datasets.history import parse_score
from trimtab.datasets.numbers import NumberColumn
from trimtab.datasets.table import Table
from trimtab.files import quoted

_REQUIRED = ("stream", "time", "score")
_ADVICE = "The header must name stream, time and score, once each; segment is optional."
_LATEST = datetime(3000, 1, 1, tzinfo=UTC).timestamp()
"""A larger number is in milliseconds, or in a smaller unit still."""
_SPREADSHEET_DAYS = 30_000, 80_000
"""The years 1982 to 2119, as spreadsheets count them. As seconds, these are one day of 1970."""
_TIME_ADVICE = "Write it like 2026-03-01T14:30:00Z, or in seconds since 1970."


class StreamRow(msgspec.Struct, frozen=True, gc=False):
    """One run, at `time` seconds since 1970. A `score` of None is missing, not zero."""

    stream: str
    time: float
    score: float | None
    segment: str


def read_score_streams(path: Path | str) -> list[StreamRow]:
    """Every row of `stream,time,score[,segment]`. Streams may interleave, each in time order."""
    table = Table(path, {*_REQUIRED, "segment"})
    required = [table.require(name, advice=_ADVICE) for name in _REQUIRED]
    times, scores = NumberColumn(table, required[1]), NumberColumn(table, required[2])
    latest: dict[str, float] = {}
    rows = []
    columns = *required, table.find("segment", advice=_ADVICE)
    for line, (stream, time, score, segment) in table.select(*columns):
        row = StreamRow(
            sys.intern(table.text(line, "stream", stream)),
            _seconds(table, times, line, time),
            parse_score(table, scores, line, score),
            "" if segment in (None, "") else sys.intern(table.text(line, "segment", segment)),
        )
        if row.time < latest.get(row.stream, 0):
            raise table.error(
                line,
                f"the time {quoted(time)} is before that of the last row of "
                f"{quoted(row.stream)}. Sort the file by time.",
            )
        latest[row.stream] = row.time
        rows.append(row)
    if all(_SPREADSHEET_DAYS[0] <= row.time < _SPREADSHEET_DAYS[1] for row in rows):
        raise table.error(None, f"the time looks like a spreadsheet's day number. {_TIME_ADVICE}")
    return rows


def _seconds(table: Table, numbers: NumberColumn, line: int, value: object) -> float:
    text = table.text(line, "time", value)
    seconds = value if isinstance(value, float) else None
    if seconds is None:
        seconds = _iso_seconds(text) if text[4:5] == "-" else numbers.parse(line, text)
    if seconds is None or not 0 <= seconds < _LATEST:
        raise table.error(line, f"the time {quoted(value)} cannot be read. {_TIME_ADVICE}")
    return seconds


def _iso_seconds(text: str) -> float | None:
    try:
        at = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return None
    return (at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp()
