"""Turns an experiment's runs into the units that its test takes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from trimtab.evidence.sequential import Unit
from trimtab.promoter.domain.cutoffs import Cutoffs
from trimtab.promoter.domain.measures import GatedVerifiers, Outcome
from trimtab.promoter.records import Cursor
from trimtab.schemas.fields import Arm

Values = Mapping[str, float | None]
"""A run's value by each measure. None is a score that is missing."""


class UnitRun(NamedTuple):
    """`pending` names the verifiers that are still to score the run, and "" the run as a whole."""

    outcome: Outcome
    settled_at: datetime
    arrived_at: datetime
    pending: Collection[str] = ()


class Exposed(NamedTuple):
    """A unit's first exposure, and its runs in the window that follows, whatever their arm."""

    cursor: Cursor
    arm: Arm
    share: float
    runs: list[UnitRun]

    @property
    def started_at(self) -> datetime:
        return self.cursor[0]

    def known(self, gated: GatedVerifiers, cutoffs: Cutoffs) -> list[Values]:
        """Each run's values so far."""
        return [known_values(run, gated, cutoffs, self.arm) for run in self.runs]

    def unit(self, rows: Sequence[Values], gated: GatedVerifiers) -> Unit:
        """The unit whose runs have these values."""
        means = {m.name: _mean(row.get(m.name) for row in rows) for m in gated.harms}
        skipped = gated.skipping(self.cursor[1])
        return Unit(self.arm, self.share, means, len(self.runs), skipped)


def matured(exposed: Iterable[Exposed], gated: GatedVerifiers, cutoffs: Cutoffs) -> list[Unit]:
    """The units in order, up to the first that has a run still going or still to be scored.

    Skipping that one instead would let the arm with the faster scores be counted first. A run
    that is open with nothing pending has been erased: nobody will close it, so it has no scores.
    """
    exposed_by, maturity = cutoffs.exposed_by, cutoffs.definition.maturity
    units = []
    for each in exposed:
        if each.started_at > exposed_by or any(
            run.pending
            or run.arrived_at > cutoffs.watermark
            or not cutoffs.has_matured(run.settled_at, maturity)
            for run in each.runs
        ):
            break
        rows = [gated.values(run.outcome, gated.harms) for run in each.runs]
        units.append(each.unit(rows, gated))
    return units


def known_values(run: UnitRun, gated: GatedVerifiers, cutoffs: Cutoffs, arm: Arm) -> Values:
    """A run's values so far. A measure whose score may still come is left out.

    A candidate that hangs is seen by its duration. An open run of the control stays unknown, and
    so is read as no better than that.
    """
    if run.outcome.status == "running" and run.pending:
        return gated.outlasted(cutoffs.known_by - run.settled_at) if arm == "candidate" else {}
    values = gated.values(run.outcome, gated.harms)
    if run.outcome.status != "succeeded":
        return values
    return {
        name: value
        for name, value in values.items()
        if value is not None
        or (
            not {"", name}.intersection(run.pending)
            and cutoffs.has_matured(run.settled_at, gated.matures(name))
        )
    }


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None
