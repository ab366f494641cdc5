"""Takes a strategy's running experiment as far as the stored runs allow."""

import logging
from dataclasses import replace
from datetime import timedelta

from trimtab.evidence.sequential import Tally
from trimtab.promoter.domain import outcomes, unit_counts
from trimtab.promoter.domain.cutoffs import Cutoffs
from trimtab.promoter.domain.experiment import Experiment
from trimtab.promoter.domain.strategy_state import StrategyState
from trimtab.promoter.experiments import history
from trimtab.promoter.repository.unit_of_work import UnitOfWork
from trimtab.runstore import exposures
from trimtab.scorer.queries.spans import held_since

log = logging.getLogger(__name__)

# Runs that cannot be counted yet are read again at each look, so the more there are, the rarer.
_REST_PER_RUN = timedelta(milliseconds=1)
_LONGEST_REST = exposures.RUNS_PER_READ * _REST_PER_RUN
# An experiment with no new units is written this rarely.
_IDLE_WRITES = timedelta(minutes=1)


async def look(uow: UnitOfWork, state: StrategyState, settle: timedelta) -> None:
    """Count the units that have matured, act on them, and leave the next deadline on the clock."""
    connection, clock, definition = uow.connection, uow.clock, state.definition
    experiment = Experiment(state)
    before = experiment.record
    # The upper bound keeps a clock that was set back from suspending the experiment.
    if before.rests_until and timedelta() < before.rests_until - clock.now <= _LONGEST_REST:
        clock.wake_at(before.rests_until)
        return
    if before.read_until is None:  # Release 0.1.0 may have started it, with no such check.
        outcomes.end_outdated_watch(state)
        if state.lineage.experiment is None:
            return

    in_parts = await held_since(connection, definition.agent)
    cutoffs = Cutoffs(definition, clock, settle, before.lag, in_parts)
    cutoffs = await _recount_if_late(uow, experiment, cutoffs)
    exposed, all_read = await exposures.units_after(
        connection, definition, before.id, experiment.record.cursor, clock.now
    )
    counted = unit_counts.look(experiment, exposed, cutoffs, all_read=all_read)
    await history.record(connection, before, counted.looks)
    if state.lineage.experiment is None:
        return
    if exposed or before.read_until is None or before.read_until < clock.watermark - _IDLE_WRITES:
        rest = _REST_PER_RUN * sum(len(each.runs) for each in counted.ahead)
        experiment.update(read_until=clock.watermark, rests_until=clock.now + rest)
    if not all_read and not counted.ahead:
        clock.wake_at(clock.now)


async def _recount_if_late(uow: UnitOfWork, experiment: Experiment, cutoffs: Cutoffs) -> Cutoffs:
    """Start the count again, further behind, if a run has arrived that it should have had."""
    record = experiment.record
    if record.cursor is None or record.read_until is None:
        return cutoffs
    late = await exposures.earliest_late_run(
        uow.connection,
        cutoffs.definition,
        record.id,
        counted_until=record.counted_until,
        read_until=record.read_until,
        too_late=cutoffs.too_late,
    )
    if late is None:
        return cutoffs
    what = f"The {record.stage} of {cutoffs.definition.agent}"
    log.info("%s counts its units again: a run that started at %s came late", what, late)
    experiment.update(tally=Tally(), cursor=None, lag=cutoffs.lag_after(late))
    return replace(cutoffs, lag=experiment.record.lag)
