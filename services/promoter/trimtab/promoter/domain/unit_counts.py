"""One look at an experiment: counts the units that are ready, and acts on what they show."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from msgspec import structs

from trimtab.evidence import sequential
from trimtab.evidence.measure import objective_of
from trimtab.promoter.domain import gate, harm, totals
from trimtab.promoter.domain.cutoffs import Cutoffs
from trimtab.promoter.domain.measures import GatedVerifiers
from trimtab.promoter.domain.strategy_state import StrategyState
from trimtab.promoter.domain.units import Exposed, matured
from trimtab.schemas.evidence import Evidence

_IDLE = timedelta(minutes=5)
# The totals only confirm a gain that is proven already, so they are asked for less than a proof.
_STANDARD_ERRORS = 2.0


class Progress(NamedTuple):
    """The evidence after each piece that was counted, and the units that were left uncounted."""

    looks: list[Evidence]
    ahead: Sequence[Exposed]


def look(
    state: StrategyState, exposed: Sequence[Exposed], cutoffs: Cutoffs, *, all_read: bool
) -> Progress:
    """Judge the experiment. `exposed` are the units past its cursor: all of them, if `all_read`.

    Counting stops at the first evidence that would end the experiment. That evidence is acted on
    once the runs that might still be reported have had their time, and harm as soon as it is sure.
    """
    gated, closes_at = _yardstick(state), gate.closes_at(state)
    taken = [each for each in exposed if each.started_at <= closes_at]
    ready = matured(taken, gated, cutoffs)
    more_taken = not all_read and len(taken) == len(exposed)

    looks: list[Evidence] = []
    counted = 0
    while True:
        experiment = state.experiment
        evidence = sequential.judge(
            experiment.tally, gated.measures, stage=experiment.stage, alpha=experiment.alpha
        )
        if counted:
            looks.append(evidence)
        waits_for_units = more_taken or counted < len(taken)
        as_of = experiment.started_at if waits_for_units else cutoffs.known_by
        ending = gate.ends(state, evidence, as_of)
        piece = ready[counted : counted + harm.UNITS_PER_LOOK]
        if ending or not piece:
            break
        if counted:
            gate.steer(state, evidence)
        counted += len(piece)
        tally = sequential.observe(experiment.tally, gated.harms, piece)
        _update(state, tally=tally, cursor=taken[counted - 1].cursor)

    ahead = exposed[counted:]
    outlook = harm.look_ahead(state.experiment, ahead, gated, cutoffs)
    if outlook.harm:
        gate.look(state, outlook.harm)
        return Progress([*looks, outlook.harm], ())
    if not ending:
        _pass_returning_units(state, ahead, cutoffs)
        gate.look(state, evidence, as_of)
        return Progress(looks, ahead)

    wait = cutoffs.grace
    # A hold that already doubts the split has nothing to gain from waiting longer.
    if outlook.skewed and not (evidence.verdict == "hold" and harm.is_skewed(evidence)):
        wait = cutoffs.longest_run
    elif evidence.verdict == "promote" and not _gain_shows_in_totals(state, ahead, cutoffs):
        wait = cutoffs.long_grace
    if _last_start(state, as_of) + max(wait, cutoffs.lag) <= cutoffs.watermark:
        gate.look(state, evidence, as_of)
    else:
        gate.await_reports(state, evidence)
    return Progress(looks, ahead)


def start_again(state: StrategyState, lag: timedelta) -> None:
    """Forget what was counted. The same units are counted again, now with those that came late."""
    _update(state, tally=sequential.Tally(), cursor=None, lag=lag)


def _yardstick(state: StrategyState) -> GatedVerifiers:
    experiment = state.experiment
    if experiment.stage == "canary":
        return GatedVerifiers(state.definition, state.lineage.carried)
    # A watch asks only whether this version does harm; earlier losses were weighed before.
    waived = gate.accepted_losses(state.proposals[experiment.proposal])
    return GatedVerifiers(state.definition, {}, waived)


def _gain_shows_in_totals(state: StrategyState, ahead: Sequence[Exposed], cutoffs: Cutoffs) -> bool:
    """Whether, on all that is known, runs that are not reported yet cannot explain the gain."""
    experiment, gated = state.experiment, _yardstick(state)
    objective = objective_of(gated.measures)
    known = (each.unit(each.known(gated, cutoffs), gated) for each in ahead)
    tally = sequential.observe(experiment.tally, [objective], known)
    found = sequential.judge(tally, [objective], stage=experiment.stage, alpha=experiment.alpha)
    return totals.lead(found.contrasts[0], objective, tally) > _STANDARD_ERRORS


def _last_start(state: StrategyState, as_of: datetime) -> datetime:
    """The latest time at which a run that bears on the verdict can have started."""
    experiment, closes_at = state.experiment, gate.closes_at(state)
    last = experiment.counted_until
    if experiment.cursor:
        last += state.definition.window
    return max(last, closes_at) if as_of >= closes_at else last


def _pass_returning_units(state: StrategyState, ahead: Sequence[Exposed], cutoffs: Cutoffs) -> None:
    """Move the cursor on while only known units return, or each look would reread their runs."""
    until = min([cutoffs.exposed_by, *(each.started_at for each in ahead[:1])]) - _IDLE
    if state.experiment.cursor and state.experiment.counted_until < until - _IDLE:
        _update(state, cursor=(until, ""))


def _update(state: StrategyState, **changes: Any) -> None:
    state.update(experiment=structs.replace(state.experiment, **changes))
