"""A drift detector's state. It is stored as JSON, so a new field needs a default."""

import math
from datetime import datetime

import msgspec

from trimtab.evidence.measure import Measure
from trimtab.evidence.mix import Effect

WARM_UP = 200
_SLACK_IN_DEVIATIONS = 0.08


class Sums(msgspec.Struct, frozen=True):
    """The sums of some runs' scores, and of their forecast's distance from the level, by source."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    given: float = 0.0
    """What the series does not learn from its own scores: an inherited cycle, and the mix."""
    cycle: float = 0.0
    followed: float = 0.0

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            self.given + other.given,
            self.cycle + other.cycle,
            self.followed + other.followed,
        )

    def crediting(self, change: float) -> "Sums":
        """The sums with `change` added to `given` for each run."""
        return msgspec.structs.replace(self, given=self.given + self.count * change)

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def variance(self) -> float:
        return max(0.0, self.squares / self.count - self.mean**2)

    @property
    def level(self) -> float:
        """The mean without what was given."""
        return (self.total - self.given) / self.count

    @property
    def offset(self) -> float:
        """The forecast's mean distance from the baseline's level."""
        return (self.given + self.cycle + self.followed) / self.count


class Shift(msgspec.Struct, frozen=True):
    """A shift of the mix that began at `onset`, as last measured, and the runs since then."""

    effect: Effect
    onset: datetime
    reviewed_at: datetime
    runs: int = 0


class Detector(msgspec.Struct, frozen=True):
    """The state for one series of scores. Read `drifting`, `before`, `after` and `onset`."""

    drifting: bool = False
    baseline: Sums = Sums()
    excursion: Sums = Sums()
    recovery: Sums = Sums()
    opened: datetime | None = None

    started: datetime | None = None
    cycle_known_at: datetime | None = None
    """When it, or a series that it succeeds, has been watched for a week."""
    hours: dict[int, tuple[int, float]] = {}
    """The baseline by hour of the week."""
    excursion_hours: dict[int, tuple[int, float]] = {}
    inherited: tuple[float, ...] = ()
    """The cycle of an earlier series. `hours` learns only what differs from it."""
    latest_hour: datetime | None = None
    cycle: float = 0.0
    """The cycle's term for the latest hour: it is fitted once an hour."""
    recent: tuple[int, float] = (0, 0.0)
    """How many runs have lately joined the baseline, and their mean distance from the cycle."""
    mix: Shift | None = None

    @property
    def before(self) -> float | None:
        """The baseline's mean, once learned. While drifting, the forecast since the onset."""
        if self.baseline.count < WARM_UP:
            return None
        return self.baseline.level + (self.excursion.offset if self.drifting else 0)

    @property
    def after(self) -> float | None:
        """The mean since the onset, while drifting."""
        return self.excursion.mean if self.drifting else None

    @property
    def onset(self) -> datetime | None:
        """The time of the window in which the fall seems to have begun, while drifting."""
        return self.opened if self.drifting else None

    def fall(self) -> tuple[datetime, float, float]:
        """`onset`, `before` and `after`, of a detector that is drifting."""
        if self.onset is None or self.before is None or self.after is None:
            raise ValueError("the detector is not drifting")
        return self.onset, self.before, self.after


def slack_of(measure: Measure, mean: float, variance: float) -> float:
    """The largest fall that is too trivial to report, at any volume."""
    return max(
        _SLACK_IN_DEVIATIONS * math.sqrt(variance),
        measure.margin * abs(mean) / 2,
        1e-9 * (measure.high - measure.low),
    )
