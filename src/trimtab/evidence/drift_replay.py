"""The drift detector, run over recorded scores in windows of a minute, as the learner runs it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from typing import Literal, Protocol

import msgspec

from trimtab.evidence import drift, mix
from trimtab.evidence._scale import Scale
from trimtab.evidence.measure import Measure
from trimtab.schemas.evidence import MixShift

WINDOW_SECONDS = 60
_TIME = attrgetter("time")


class Row(Protocol):
    """One run. `time` is in seconds since 1970, and `segment` is empty where there is none."""

    @property
    def stream(self) -> str: ...
    @property
    def time(self) -> float: ...
    @property
    def score(self) -> float | None: ...
    @property
    def segment(self) -> str: ...


class Fall(msgspec.Struct, frozen=True):
    """A fall, seen after `runs` of its stream's rows. It is an alarm unless `mix` explains it."""

    stream: str
    runs: int
    time: datetime
    onset: datetime
    before: float
    after: float
    mix: MixShift | None


def replay(
    rows: Iterable[Row],
    *,
    better: Literal["higher", "lower"] = "higher",
    low: float | None = None,
    high: float | None = None,
) -> list[Fall]:
    """Every stream's falls, in time order. Each stream's rows must be in time order too.

    Scores are capped at a `low` or `high` that is given. Where none is, a score outside 0 to 1
    raises ValueError.
    """
    scale, streams = Scale(better, low, high), defaultdict(list)
    for number, row in enumerate(rows, start=1):
        scale.check(number, row.score)
        streams[row.stream].append(row)
    found = (fall for stream in streams.values() for fall in _falls(stream, scale.measure))
    return sorted(found, key=_TIME)


def _falls(rows: Sequence[Row], measure: Measure) -> Iterator[Fall]:
    detector, read = drift.Detector(), 0
    for number, window in groupby(rows, key=lambda row: row.time // WINDOW_SECONDS):
        values = [measure.clamp(row.score) for row in window]
        scores = [value for value in values if value is not None]
        read += len(values)
        at, previous = datetime.fromtimestamp(number * WINDOW_SECONDS, UTC), detector
        total, squares = sum(scores), sum([score * score for score in scores])
        detector = seen = drift.observe(
            detector, measure, at=at, count=len(scores), total=total, squares=squares
        )
        shift = None
        if review := drift.due_review(previous, detector, at):
            before, recent = _samples(rows, read, review, measure)
            detector, shift = drift.review(
                previous, detector, measure, at=at, before=before, recent=recent
            )
        if shift or (detector.drifting and not previous.drifting):
            last = rows[read - 1]
            time = datetime.fromtimestamp(last.time, UTC)
            yield Fall(last.stream, read, time, *(seen if shift else detector).fall(), shift)


def _samples(
    rows: Sequence[Row], read: int, review: drift.Review, measure: Measure
) -> tuple[list[mix.Sample], list[mix.Sample]]:
    def first_at(time: datetime) -> int:
        return bisect_left(rows, time.timestamp(), key=_TIME)

    def scored(places: Iterable[int]) -> list[mix.Sample]:
        return [
            mix.Sample({"segment": rows[place].segment}, score)
            for place in places
            if (score := measure.clamp(rows[place].score)) is not None
        ]

    ends = [(first_at(until), most) for until, most in review.before]
    before = {place for end, most in ends for place in range(max(0, end - most), end)}
    start = max(first_at(review.recent_since), read - mix.RECENT_RUNS)
    return scored(sorted(before)), scored(range(start, read))
