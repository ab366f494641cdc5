"""One look at an experiment: counts the units that are ready, and acts on what they show."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from trimtab.evidence import sequential
from trimtab.evidence.measure import objective_of
from trimtab.promoter.domain import harm, totals
from trimtab.promoter.domain.cutoffs import Cutoffs
from trimtab.promoter.domain.experiment import Experiment
from trimtab.promoter.domain.units import as_unit, known_rows, matured
from trimtab.runstore.outcomes import ExposedUnit
from trimtab.schemas.evidence import Evidence

_IDLE = timedelta(minutes=5)
# The totals only confirm a gain that is proven already, so they are asked for less than a proof.
_STANDARD_ERRORS = 2.0


class Counted(NamedTuple):
    """The evidence after each piece that was counted, and the units that were left uncounted."""

    looks: list[Evidence]
    ahead: Sequence[ExposedUnit]


def look(
    experiment: Experiment, exposed: Sequence[ExposedUnit], cutoffs: Cutoffs, *, all_read: bool
) -> Counted:
    """Judge the experiment. `exposed` are the units past its cursor: all of them, if `all_read`.

    Counting stops at the first evidence that would end the experiment. That evidence is acted on
    once the runs that might still be reported have had their time, and harm as soon as it is sure.
    The time limit applies only once every unit that it took is counted, so that neither an outage
    nor a slow verifier can end it with units unjudged.
    """
    closes_at = experiment.closes_at
    taken = [each for each in exposed if each.started_at <= closes_at]
    ready = matured(taken, experiment.gated, cutoffs)
    all_taken = all_read or len(taken) < len(exposed)

    looks: list[Evidence] = []
    counted = 0
    while True:
        evidence = experiment.evidence()
        if counted:
            looks.append(evidence)
        out_of_time = all_taken and counted == len(taken) and cutoffs.is_known(closes_at)
        ending = experiment.ending(evidence, out_of_time=out_of_time)
        piece = ready[counted : counted + harm.UNITS_PER_LOOK]
        if ending or not piece:
            break
        if counted:
            experiment.act(evidence)
        counted += len(piece)
        experiment.count(piece, taken[counted - 1].cursor)

    ahead = exposed[counted:]
    outlook = harm.look_ahead(experiment.record, ahead, experiment.gated, cutoffs)
    if outlook.harm:
        experiment.act(outlook.harm)
        return Counted([*looks, outlook.harm], ())
    if not ending:
        _pass_returning_units(experiment, ahead, cutoffs)
        experiment.act(evidence)
        return Counted(looks, ahead)

    wait = cutoffs.grace
    # A hold that already doubts the split has nothing to gain from waiting longer.
    if outlook.skewed and not (evidence.verdict == "hold" and harm.is_skewed(evidence)):
        wait = cutoffs.longest_run
    elif evidence.verdict == "promote" and not _gain_shows_in_totals(experiment, ahead, cutoffs):
        wait = cutoffs.long_grace
    # The latest time at which a run that bears on the verdict can have started.
    last_start = experiment.record.counted_until
    if experiment.record.cursor:
        last_start += cutoffs.definition.window
    if out_of_time:
        last_start = max(last_start, closes_at)
    if cutoffs.clock.reached(last_start + max(wait, cutoffs.lag)):
        experiment.act(evidence, out_of_time=out_of_time)
    else:
        note = f"{evidence.reason} It waits briefly for runs that are not reported yet."
        experiment.show(evidence, note)
    return Counted(looks, ahead)


def _gain_shows_in_totals(
    experiment: Experiment, ahead: Sequence[ExposedUnit], cutoffs: Cutoffs
) -> bool:
    """Whether, on all that is known, runs that are not reported yet cannot explain the gain."""
    record, gated = experiment.record, experiment.gated
    objective = objective_of(gated.measures)
    known = (as_unit(each, known_rows(each, gated, cutoffs), gated) for each in ahead)
    tally = sequential.observe(record.tally, [objective], known)
    found = sequential.judge(tally, [objective], stage=record.stage, alpha=record.alpha)
    return totals.lead(found.contrasts[0], objective, tally) > _STANDARD_ERRORS


def _pass_returning_units(
    experiment: Experiment, ahead: Sequence[ExposedUnit], cutoffs: Cutoffs
) -> None:
    """Move the cursor on while only known units return, or each look would reread their runs."""
    until = min([cutoffs.exposed_by, *(each.started_at for each in ahead[:1])]) - _IDLE
    if experiment.record.cursor and experiment.record.counted_until < until - _IDLE:
        experiment.update(cursor=(until, ""))
