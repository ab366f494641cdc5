"""The range of the scores in a file that is replayed."""

import math
from typing import Literal

from trimtab.evidence.measure import Measure


class Scale:
    """A range, by default 0 to 1. A score past a given end is capped; past a default, refused."""

    def __init__(
        self, better: Literal["higher", "lower"], low: float | None, high: float | None
    ) -> None:
        self.measure = Measure(
            "score",
            better,
            0.0 if low is None else low,
            1.0 if high is None else high,
            objective=True,
        )
        self._floor = self.measure.low if low is None else -math.inf
        self._ceiling = self.measure.high if high is None else math.inf

    def check(self, row: int, score: float | None) -> None:
        if score is not None and math.isfinite(score) and not self._floor <= score <= self._ceiling:
            raise ValueError(
                f"row {row}: the score {score:g} is outside {self.measure.low:g} to "
                f"{self.measure.high:g}. Give the range of the scores, or a cap for costs."
            )
