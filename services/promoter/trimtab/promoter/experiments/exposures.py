"""Reads an experiment's units, with what the scorer has stored about their runs."""

from datetime import datetime, timedelta
from itertools import groupby

from sqlalchemy import exists, func, select, true, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.promoter.domain.units import Exposed, UnitRun
from trimtab.promoter.records import ExperimentState
from trimtab.promoter.repository.results import outcome_columns, outcome_of
from trimtab.runstore.tables import exposures, runs
from trimtab.schemas.definition import Definition

RUNS_PER_READ = 10_000
_RUNS_PER_UNIT = 200


async def past_cursor(
    connection: AsyncConnection, definition: Definition, experiment: ExperimentState, now: datetime
) -> tuple[list[Exposed], bool]:
    """The uncounted units in order of first exposure, and whether those are all of them."""
    own, earlier, later = exposures, exposures.alias("earlier"), exposures.alias("later")
    order = tuple_(own.c.started_at, own.c.run_id)
    seen_before = exists().where(
        earlier.c.experiment == own.c.experiment,
        earlier.c.unit == own.c.unit,
        tuple_(earlier.c.started_at, earlier.c.run_id) < order,
    )
    first = (
        select(own)
        .where(own.c.experiment == experiment.id, own.c.started_at <= now, ~seen_before)
        .where(order > experiment.cursor if experiment.cursor else true())
        .order_by(own.c.started_at, own.c.run_id)
        .limit(RUNS_PER_READ)
        .subquery("first")
    )
    window = (
        select(later.c.run_id, later.c.started_at)
        .where(later.c.experiment == experiment.id, later.c.unit == first.c.unit)
        .where(later.c.started_at <= first.c.started_at + definition.window)
        .order_by(later.c.started_at, later.c.run_id)
        .limit(_RUNS_PER_UNIT)
        .lateral("unit_window")
    )
    heading = first.c.started_at, first.c.run_id, first.c.candidate, first.c.share
    times = runs.c.settled_at, runs.c.arrived_at
    result = await connection.execute(
        select(*heading, *times, *outcome_columns(definition.gated_verifiers))
        .select_from(first)
        .join(window, true())
        .join(runs, (runs.c.id == window.c.run_id) & (runs.c.agent == definition.agent))
        .order_by(first.c.started_at, first.c.run_id, window.c.started_at, window.c.run_id)
        .limit(RUNS_PER_READ)
    )
    rows = result.all()
    units = [
        Exposed(
            (started_at, run_id),
            "candidate" if candidate else "control",
            share,
            [UnitRun(outcome_of(r), r.settled_at, r.arrived_at, r.pending or ()) for r in unit],
        )
        for (started_at, run_id, candidate, share), unit in groupby(rows, key=lambda row: row[:4])
    ]
    # The limit may have cut the last unit short.
    return (units, True) if len(rows) < RUNS_PER_READ else (units[:-1], False)


async def earliest_late_run(
    connection: AsyncConnection,
    definition: Definition,
    experiment: ExperimentState,
    too_late: timedelta,
) -> datetime | None:
    """The earliest start of a run that belongs among the counted ones, and arrived after them."""
    if experiment.cursor is None or experiment.read_until is None:
        return None
    counted_until, window = experiment.counted_until, definition.window
    own, same_unit = exposures, exposures.alias("same_unit")
    first_exposure = (
        select(func.min(same_unit.c.started_at))
        .where(same_unit.c.experiment == experiment.id, same_unit.c.unit == own.c.unit)
        .scalar_subquery()
    )
    query = (
        select(func.min(own.c.started_at))
        .join_from(runs, own, (own.c.experiment == experiment.id) & (own.c.run_id == runs.c.id))
        .where(runs.c.agent == definition.agent, runs.c.arrived_at > experiment.read_until)
        .where(own.c.started_at > runs.c.arrived_at - too_late)
        .where(own.c.started_at <= counted_until + window)
        .where(first_exposure.between(own.c.started_at - window, counted_until))
    )
    earliest: datetime | None = await connection.scalar(query)
    return earliest
