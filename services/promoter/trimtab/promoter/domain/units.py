"""Turns an experiment's runs into the units that its test takes."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from trimtab.evidence.sequential import Unit
from trimtab.promoter.domain.cutoffs import Cutoffs
from trimtab.promoter.domain.measures import GatedVerifiers
from trimtab.runstore.outcomes import ExposedUnit, UnitRun
from trimtab.schemas.fields import Arm

Values = Mapping[str, float | None]
"""A run's value by each measure. None is a score that is missing."""


def as_unit(exposed: ExposedUnit, rows: Sequence[Values], gated: GatedVerifiers) -> Unit:
    """The unit as the test takes it, given each of its runs' values."""
    means = {m.name: _mean(row.get(m.name) for row in rows) for m in gated.harms}
    skipped = gated.skipping(exposed.cursor[1])
    return Unit(exposed.arm, exposed.share, means, len(exposed.runs), skipped)


def known_rows(exposed: ExposedUnit, gated: GatedVerifiers, cutoffs: Cutoffs) -> list[Values]:
    """Each of the unit's runs' values so far."""
    return [known_values(run, gated, cutoffs, exposed.arm) for run in exposed.runs]


def matured(exposed: Iterable[ExposedUnit], gated: GatedVerifiers, cutoffs: Cutoffs) -> list[Unit]:
    """The units in order, up to the first that has a run still going or still to be scored.

    Skipping that one instead would let the arm with the faster scores be counted first. A run
    that is open with nothing pending has been erased: nobody will close it, so it has no scores.
    """
    maturity = cutoffs.definition.maturity
    units = []
    for each in exposed:
        if not cutoffs.can_count(each.started_at) or any(
            run.pending
            or not cutoffs.clock.reached(run.arrived_at)
            or not cutoffs.has_matured(run.settled_at, maturity)
            for run in each.runs
        ):
            break
        rows = [gated.values(run.outcome, gated.harms) for run in each.runs]
        units.append(as_unit(each, rows, gated))
    return units


def known_values(run: UnitRun, gated: GatedVerifiers, cutoffs: Cutoffs, arm: Arm) -> Values:
    """A run's values so far. A measure whose score may still come is left out.

    A candidate that hangs is seen by its duration. An open run of the control stays unknown, and
    so is read as no better than that.
    """
    if run.outcome.status == "running" and run.pending:
        if arm == "control":
            return {}
        return gated.past_caps(lambda cap: cutoffs.is_known(run.settled_at + cap))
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
