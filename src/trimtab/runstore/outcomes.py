"""What the run store tells the gate about runs and units. Plain data, for code that does no I/O."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from trimtab.schemas.fields import Arm

Cursor = tuple[datetime, str]
"""A unit's place in an experiment: the start and the id of its first run."""


class Outcome(NamedTuple):
    """A run's status, and each verifier's version and value. `live_run` is its id, if live."""

    status: str
    scores: Mapping[str, tuple[str, float | None]]
    live_run: str | None = None


class UnitRun(NamedTuple):
    """`pending` names the verifiers that are still to score the run, and "" the run as a whole."""

    outcome: Outcome
    settled_at: datetime
    arrived_at: datetime
    pending: Collection[str] = ()


class ExposedUnit(NamedTuple):
    """A unit's first exposure, and its runs in the window that follows, whatever their arm."""

    cursor: Cursor
    arm: Arm
    share: float
    runs: list[UnitRun]

    @property
    def started_at(self) -> datetime:
        return self.cursor[0]
