"""Fetches the runs by which a drift detector tells a shift in the mix from a fall."""

from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.evidence import mix
from trimtab.evidence.drift import Review
from trimtab.runstore import samples
from trimtab.runstore.samples import Series
from trimtab.schemas.runs import Run


class MixSamples:
    """One series' samples. The earlier runs are read once, however long a backlog of reviews."""

    def __init__(self, connection: AsyncConnection, series: Series) -> None:
        self._connection, self._series = connection, series
        self._periods: list[tuple[datetime, int]] = []
        self._before: list[mix.Sample] = []

    async def before(self, review: Review) -> list[mix.Sample]:
        if review.before != self._periods:
            by_run: dict[str, mix.Sample] = {}
            for until, most in review.before:
                by_run |= await self._read(review.earliest, until, most)
            self._periods, self._before = review.before, list(by_run.values())
        return self._before

    async def recent(self, review: Review, until: datetime) -> list[mix.Sample]:
        return list((await self._read(review.recent_since, until, mix.RECENT_RUNS)).values())

    async def _read(self, since: datetime, until: datetime, most: int) -> dict[str, mix.Sample]:
        found = await samples.of_series(
            self._connection, self._series, since=since, until=until, limit=most
        )
        return {run.id: mix.Sample(_segments(run), score) for run, score in found}


def _segments(run: Run) -> dict[str, str]:
    """The run's tenant and labels. A worse release or model that takes over is drift, not mix."""
    return {"tenant": run.tenant} | {f"label.{name}": value for name, value in run.labels.items()}
