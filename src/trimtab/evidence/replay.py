"""The live gate, run over recorded history.

A row has no time, so a unit's window is its first run. Any longer window would let outcomes leak
in: whether a unit returns can depend on how it fared, and it may change arm as the share ramps.
"""

from collections.abc import Iterable
from typing import Literal

import msgspec

from trimtab.evidence import budget
from trimtab.evidence._scale import Scale
from trimtab.evidence.measure import Measure
from trimtab.evidence.sequential import Tally, Unit, futile, judge, observe
from trimtab.schemas.evidence import Contrast, Flag, Verdict
from trimtab.schemas.fields import Arm

LOOK_EVERY = 50
_DEFAULT_SHARE = 0.5


class Row(msgspec.Struct, frozen=True):
    """One run. With an empty `unit` it is a unit of its own; with no `share`, that is 0.5."""

    experiment: str
    arm: Arm
    unit: str
    score: float | None
    share: float | None = None


class Replayed(msgspec.Struct, frozen=True):
    """An experiment's verdict, after `runs` of its rows.

    A hold has read them all, unless it was given up: then it has the flag `futile`. `winner` is the
    arm that was promoted, if any.
    """

    experiment: str
    verdict: Verdict
    runs: int
    reason: str
    units: int
    contrast: Contrast
    flags: tuple[Flag, ...]
    winner: str | None


def replay(
    rows: Iterable[Row],
    *,
    better: Literal["higher", "lower"] = "higher",
    low: float | None = None,
    high: float | None = None,
) -> list[Replayed]:
    """Judge each experiment as a first attempt, in order of first appearance.

    Rows come in time order, and experiments may interleave. Scores are capped at a `low` or `high`
    that is given. Where none is, a score outside 0 to 1 raises ValueError, as does a bad share.
    """
    scale = Scale(better, low, high)
    measure = scale.measure
    experiments: dict[str, _Experiment] = {}
    for number, row in enumerate(rows, start=1):
        scale.check(number, row.score)
        if row.share is not None and not 0 < row.share < 1:
            raise ValueError(
                f"row {number}: the share {row.share:g} is not strictly between 0 and 1. "
                "Give the chance of the candidate arm, such as 0.25."
            )
        if row.experiment not in experiments:
            experiments[row.experiment] = _Experiment(row.experiment, measure)
        experiments[row.experiment].read(row)
    return [experiment.look() for experiment in experiments.values()]


class _Experiment:
    def __init__(self, name: str, measure: Measure) -> None:
        self._name = name
        self._measure = measure
        self._runs = 0
        self._seen: set[str] = set()
        self._waiting: list[Unit] = []
        self._tally = Tally()
        self._settled: Replayed | None = None

    def read(self, row: Row) -> None:
        if self._settled:
            return
        self._runs += 1
        if not row.unit or row.unit not in self._seen:
            self._seen.add(row.unit)
            share = _DEFAULT_SHARE if row.share is None else row.share
            self._waiting.append(Unit(row.arm, share, {self._measure.name: row.score}))
        if self._runs % LOOK_EVERY == 0:
            self.look()

    def look(self) -> Replayed:
        if self._settled:
            return self._settled
        self._tally = observe(self._tally, [self._measure], self._waiting)
        self._waiting = []
        evidence = judge(self._tally, [self._measure], stage="canary", alpha=budget.alpha(0))
        result = Replayed(
            experiment=self._name,
            verdict=evidence.verdict,
            runs=self._runs,
            reason=evidence.reason,
            units=evidence.units,
            contrast=evidence.contrasts[0],
            flags=evidence.flags,
            winner="candidate" if evidence.verdict == "promote" else None,
        )
        if evidence.verdict != "hold" or futile(evidence):
            self._settled = result
        return result
