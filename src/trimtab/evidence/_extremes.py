"""Rare extreme costs, such as timeouts: too few for the bet on scores, enough to decide the mean.

If neither arm is more prone to them, the next extreme falls in the candidate arm with the chance of
its share. Each one is a draw of Wald's (1945) sequential probability ratio test against that.
"""

import math

import msgspec

from trimtab.schemas.fields import Arm

TIMES_TYPICAL = 30
"""A cost is extreme at this many times the recent mean."""

# The alternatives: extremes are this many times as frequent with the candidate, and their weights.
_RATIOS = ((4.0, 0.2), (50.0, 0.8))
_NORMAL_95 = 1.645


class Extremes(msgspec.Struct):
    """Each arm's count of extremes, and the log likelihood ratio for each alternative."""

    control: int = 0
    candidate: int = 0
    log_ratios: tuple[float, float] = (0.0, 0.0)

    def add(self, arm: Arm, share: float) -> None:
        self.candidate += arm == "candidate"
        self.control += arm == "control"
        mild, severe = (
            earlier + math.log((ratio if arm == "candidate" else 1) / (share * ratio + 1 - share))
            for earlier, (ratio, _) in zip(self.log_ratios, _RATIOS, strict=True)
        )
        self.log_ratios = mild, severe

    def log_e(self) -> float:
        """Log evidence that the candidate has more of them."""
        top = max(self.log_ratios)
        parts = zip(self.log_ratios, _RATIOS, strict=True)
        return top + math.log(sum(weight * math.exp(log - top) for log, (_, weight) in parts))

    def highest_rate(self, units: int) -> float:
        """The 95% upper bound on their rate among this many of the candidate's units.

        It is the Poisson bound, by Wilson and Hilferty's (1931) approximation: 3 / units for none.
        """
        shape = self.candidate + 1
        bound = shape * (1 - 1 / (9 * shape) + _NORMAL_95 / (3 * math.sqrt(shape))) ** 3
        return min(1.0, bound / units)
