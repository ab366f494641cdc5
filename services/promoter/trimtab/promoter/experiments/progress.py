"""Takes a strategy's running experiment as far as the stored runs allow."""

import logging
from dataclasses import replace
from datetime import timedelta

from msgspec import structs
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.promoter.domain import outcomes, unit_counts
from trimtab.promoter.domain.cutoffs import Cutoffs
from trimtab.promoter.domain.strategy_state import StrategyState
from trimtab.promoter.experiments import exposures, history
from trimtab.runstore import runs as stored
from trimtab.scorer.queries.spans import held_since

log = logging.getLogger(__name__)

# Runs that cannot be counted yet are read again at each look, so the more there are, the rarer.
_REST_PER_RUN = timedelta(milliseconds=1)
_LONGEST_REST = exposures.RUNS_PER_READ * _REST_PER_RUN
# An experiment with no new units is written this rarely.
_IDLE_WRITES = timedelta(minutes=1)


async def look(
    connection: AsyncConnection, strategy_state: StrategyState, settle: timedelta
) -> bool:
    """Count the units that have matured, and act on them. Returns whether more are ready."""
    experiment, definition = strategy_state.experiment, strategy_state.definition
    # The upper bound keeps a clock that was set back from suspending the experiment.
    if (
        experiment.rests_until
        and timedelta() < experiment.rests_until - strategy_state.now <= _LONGEST_REST
    ):
        return False
    if experiment.read_until is None:  # Release 0.1.0 may have started it, with no such check.
        outcomes.end_outdated_watch(strategy_state)
        if strategy_state.lineage.experiment is None:
            return False

    # The watermark is read first: whatever the later queries miss arrives after it.
    watermark = await stored.watermark(connection)
    in_parts = await held_since(connection, definition.agent)
    cutoffs = Cutoffs(definition, watermark, settle, experiment.lag, in_parts)
    if late := await exposures.earliest_late_run(
        connection, definition, experiment, cutoffs.too_late
    ):
        cutoffs = replace(cutoffs, lag=cutoffs.lag_after(late))
        unit_counts.start_again(strategy_state, cutoffs.lag)
        what = f"The {experiment.stage} of {definition.agent}"
        log.info("%s counts its units again: a run that started at %s came late", what, late)

    exposed, all_read = await exposures.past_cursor(
        connection, definition, strategy_state.experiment, strategy_state.now
    )
    progress = unit_counts.look(strategy_state, exposed, cutoffs, all_read=all_read)
    await history.record(connection, experiment, progress.looks)
    if strategy_state.lineage.experiment is None:
        return False
    read_until = experiment.read_until
    if exposed or read_until is None or read_until < watermark - _IDLE_WRITES:
        rest = _REST_PER_RUN * sum(len(each.runs) for each in progress.ahead)
        times = {"read_until": watermark, "rests_until": strategy_state.now + rest}
        strategy_state.update(experiment=structs.replace(strategy_state.experiment, **times))
    return not all_read and not progress.ahead
