"""The running sums and bets that a live experiment stores for one verifier."""

import math
from copy import copy

import msgspec

from trimtab.evidence._betting import MEMORY, ArmBet
from trimtab.evidence._extremes import TIMES_TYPICAL, Extremes
from trimtab.evidence.measure import Measure
from trimtab.schemas.fields import Arm

_FEWEST_VALUES = 20
"""The values needed before a typical one is estimated."""


class Window(msgspec.Struct):
    """The part of a measure's range in which recent values fell, whichever their arm.

    A bet must survive the worst value it can meet. Were that a cap of 60 s, it could stake next to
    nothing on differences of 10 ms, so values are clipped to this window for betting.
    """

    values: int = 0
    centre: float = 0.0
    reach: float = 0.0

    def bounds(self, measure: Measure) -> tuple[float, float]:
        # Twice the centre keeps the whole range for ordinary scores: a streak of passes must not
        # hide that a failure is possible.
        reach = max(self.reach, 2 * abs(self.centre))
        low, high = max(measure.low, self.centre - reach), min(measure.high, self.centre + reach)
        return (low, high) if low < high else (measure.low, measure.high)

    def extreme(self, measure: Measure) -> float | None:
        """The value above which a cost is extreme, if its cap allows one."""
        if measure.better == "higher" or self.values < _FEWEST_VALUES:
            return None
        threshold = measure.low + TIMES_TYPICAL * (self.centre - measure.low)
        return threshold if threshold < measure.high else None

    def add(self, value: float) -> None:
        self.values += 1
        self.centre += (value - self.centre) / min(self.values, MEMORY)
        self.reach = max(abs(value - self.centre), self.reach * (1 - 1 / MEMORY))


class ArmSums(msgspec.Struct):
    """One arm's weighted sums.

    A unit weighs the chance that it had of the other arm. Both arms then give each step of a ramp
    the same weight, so their means compare like with like.
    """

    scored: int = 0
    exposure: float = 0.0
    weight: float = 0.0
    squared_weight: float = 0.0
    mean: float = 0.0
    scatter: float = 0.0

    def add(self, value: float | None, weight: float) -> None:
        self.exposure += weight
        if value is None:
            return
        self.scored += 1
        self.weight += weight
        self.squared_weight += weight * weight
        step = value - self.mean
        self.mean += step * (weight / self.weight)
        self.scatter += weight * step * (value - self.mean)

    @property
    def coverage(self) -> float:
        return self.weight / self.exposure if self.exposure else 0.0

    @property
    def variance(self) -> float:
        return max(0.0, self.scatter / self.weight)

    def squared_error(self, width: float) -> float:
        """The variance of the mean, widened so that a few equal values do not look certain."""
        variance = self.variance + width * width / (4 * self.scored)
        return variance * self.squared_weight / self.weight**2


class Gaps(msgspec.Struct):
    """Bets on who is scored, and on the scores with every gap filled by the worst and the best.

    An arm that hides scores can fool one of the two fillings, but not both.
    """

    coverage: ArmBet
    as_worst: ArmBet
    as_best: ArmBet

    def bet(self, arm: Arm, share: float, outcome: float | None, allowance: float) -> None:
        self.coverage.bet(arm, share, outcome is not None)
        self.as_worst.bet(arm, share, 0.0 if outcome is None else outcome, allowance)
        self.as_best.bet(arm, share, 1.0 if outcome is None else outcome, allowance)


class Track(msgspec.Struct):
    """Each arm's mean, and the bets on the difference."""

    control: ArmSums = msgspec.field(default_factory=ArmSums)
    candidate: ArmSums = msgspec.field(default_factory=ArmSums)
    window: Window = msgspec.field(default_factory=Window)
    scores: ArmBet = msgspec.field(default_factory=ArmBet)
    gaps: Gaps | None = None
    """None until the first gap or allowance: up to then, both fillings are the bet on `scores`."""
    shortfall: ArmBet = msgspec.field(default_factory=ArmBet)
    """The bet on the objective's scores, with the candidate charged a gain worth having."""
    extremes: Extremes = msgspec.field(default_factory=Extremes)

    def add(self, measure: Measure, arm: Arm, share: float, value: float | None) -> None:
        """Enter one unit. Every bet is sized before its value joins the past."""
        low, high = self.window.bounds(measure)
        allowance = self._tolerance(measure) / (high - low)
        if self.gaps is None and (value is None or allowance):
            all_scored = ArmBet(units=self.scores.units, forecast=1.0)
            self.gaps = Gaps(all_scored, copy(self.scores), copy(self.scores))
        outcome = None
        if value is not None:
            position = 0.0 if value < low else 1.0 if value > high else (value - low) / (high - low)
            outcome = position if measure.better == "higher" else 1 - position
            self.scores.bet(arm, share, outcome)
            if measure.objective and (gain := self.worthwhile_gain(measure)):
                self.shortfall.bet(arm, share, outcome, -gain / (high - low))
            if (extreme := self.window.extreme(measure)) is not None and value > extreme:
                self.extremes.add(arm, share)
            self.window.add(value)
        if self.gaps:
            self.gaps.bet(arm, share, outcome, allowance)
        if arm == "candidate":
            self.candidate.add(value, 1 - share)
        else:
            self.control.add(value, share)

    def worthwhile_gain(self, measure: Measure) -> float | None:
        if self.control.scored < _FEWEST_VALUES:
            return None
        return measure.worthwhile_gain(self.control.mean, math.sqrt(self.control.variance))

    def _tolerance(self, measure: Measure) -> float:
        if measure.objective or not measure.noninferior or not self.control.scored:
            return 0.0
        # Filling the gaps dilutes a loss by the coverage, so the margin is diluted alike.
        return measure.provable_tolerance(self.control.mean) * self.control.coverage

    def log_e_uneven(self) -> float:
        """Log evidence that one arm is scored less often."""
        return self.gaps.coverage.log_e_either() if self.gaps else 0.0

    def log_e_despite_gaps(self, direction: int) -> float:
        """Log evidence of a gain (1) or a loss (-1) that holds however the gaps are filled."""
        bets = (self.gaps.as_worst, self.gaps.as_best) if self.gaps else (self.scores,)
        return min(bet.log_e(direction) for bet in bets)

    def difference(self, measure: Measure) -> tuple[float, float] | None:
        """Candidate minus control, and its standard error, once both arms have a score."""
        if not (self.control.scored and self.candidate.scored):
            return None
        low, high = self.window.bounds(measure)
        variance = self.control.squared_error(high - low) + self.candidate.squared_error(high - low)
        return self.candidate.mean - self.control.mean, math.sqrt(variance)
