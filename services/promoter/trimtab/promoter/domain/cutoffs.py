"""The times that say what an experiment may count, and when it may act.

A run that has not been reported cannot be seen, and how long a report takes may depend on how the
run went. So units are counted in order of their start; a run that arrives after its turn makes the
count begin again; and a verdict waits a little for such a run before it is acted on.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from trimtab.schemas.definition import Definition
from trimtab.schemas.quantities import duration

_GRACE_IN_SETTLES = 10
_GRACE_AT_MOST = timedelta(seconds=45)  # So that a rollback still comes within a minute.
_LONG_GRACE_IN_SETTLES = 30  # By default, all of `execution.timeout`.


@dataclass(frozen=True)
class Cutoffs:
    """For one look at one experiment.

    Every event that was published before `watermark` is stored. `lag` is how late the experiment
    expects a report to be. Runs from `held_since` on may still be in parts.
    """

    definition: Definition
    watermark: datetime
    settle: timedelta
    lag: timedelta = timedelta()
    held_since: datetime | None = None

    @property
    def known_by(self) -> datetime:
        """Every run that has been reported, and started by this time, is stored."""
        return min(self.watermark, self.held_since or self.watermark) - self.settle

    @property
    def exposed_by(self) -> datetime:
        """A unit whose first exposure is later than this cannot be counted yet."""
        wait = max(self.settle + self.definition.maturity, self.lag)
        return min(self.watermark - wait - self.definition.window, self.known_by)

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
        return settled_at <= self.watermark - self.settle - matures

    def lag_after(self, late_start: datetime) -> timedelta:
        """The lag once a run has arrived after its turn. It doubles, so recounts are few."""
        return max(self.lag, min(2 * (self.watermark - late_start), self.too_late))
