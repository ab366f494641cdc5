"""The times that say what an experiment may count, and when it may act.

A run that has not been reported cannot be seen, and how long a report takes may depend on how the
run went. So units are counted in order of their start; a run that arrives after its unit was
counted restarts the count; and a verdict waits a little for such a run before it is acted on.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from trimtab.promoter.domain.clock import Clock
from trimtab.schemas.definition import Definition
from trimtab.schemas.quantities import duration

_GRACE_IN_SETTLES = 10
_GRACE_AT_MOST = timedelta(seconds=45)  # So that a rollback still comes within a minute.
_LONG_GRACE_IN_SETTLES = 30  # By default, all of `execution.timeout`.


@dataclass(frozen=True)
class Cutoffs:
    """The waits of one look at one experiment.

    `lag` is how late the experiment expects a report to be. Runs from `held_since` on may have
    arrived only in part.
    """

    definition: Definition
    clock: Clock
    settle: timedelta
    lag: timedelta = timedelta()
    held_since: datetime | None = None

    def is_known(self, time: datetime) -> bool:
        """Whether every run that has been reported, and started by this time, is stored whole."""
        settled = time + self.settle
        return settled <= (self.held_since or settled) and self.clock.reached(settled)

    def can_count(self, first_exposure: datetime) -> bool:
        """Whether a unit's window has closed, and its scores have had their time."""
        return self.clock.reached(first_exposure + self._delay) and self.is_known(first_exposure)

    @property
    def exposed_by(self) -> datetime:
        """The latest first exposure that `can_count` allows."""
        watermark = self.clock.watermark
        return min(watermark - self._delay, (self.held_since or watermark) - self.settle)

    @property
    def _delay(self) -> timedelta:
        return self.definition.window + max(self.settle + self.definition.maturity, self.lag)

    @property
    def grace(self) -> timedelta:
        """How long a verdict waits for runs that have not been reported."""
        return max(self.settle, min(_GRACE_IN_SETTLES * self.settle, _GRACE_AT_MOST))

    @property
    def long_grace(self) -> timedelta:
        """How long a promotion waits where runs not yet reported could explain its gain."""
        return min(_LONG_GRACE_IN_SETTLES * self.settle, self.longest_run)

    @property
    def longest_run(self) -> timedelta:
        """How long a verdict waits where the split suggests that runs are missing."""
        return max(self.grace, duration(self.definition.execution.timeout))

    @property
    def too_late(self) -> timedelta:
        """A run that is first reported this long after its start does not restart the count."""
        return self.definition.maturity + duration(self.definition.execution.abandon_after)

    def has_matured(self, settled_at: datetime, matures: timedelta) -> bool:
        """Whether a score that may come up to `matures` after this time would be stored by now."""
        return self.clock.reached(settled_at + matures + self.settle)

    def lag_after(self, late_start: datetime) -> timedelta:
        """The lag once a run has arrived after its unit was counted.

        It doubles, so recounts are few.
        """
        return max(self.lag, min(2 * (self.clock.watermark - late_start), self.too_late))
