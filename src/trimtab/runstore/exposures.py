"""Reads an experiment's units, with what the scorer has stored about their runs."""

from datetime import datetime, timedelta
from itertools import groupby

from sqlalchemy import exists, func, select, true, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.runstore._outcome_columns import outcome_columns, outcome_of
from trimtab.runstore.outcomes import Cursor, ExposedUnit, UnitRun
from trimtab.runstore.tables import exposures, runs
from trimtab.schemas.definition import Definition

RUNS_PER_READ = 10_000
_RUNS_PER_UNIT = 200


async def units_after(
    connection: AsyncConnection,
    definition: Definition,
    experiment: str,
    cursor: Cursor | None,
    now: datetime,
) -> tuple[list[ExposedUnit], bool]:
    """The units after `cursor` in order of first exposure, and whether those are all of them."""
    own, earlier, later = exposures, exposures.alias("earlier"), exposures.alias("later")
    order = tuple_(own.c.started_at, own.c.run_id)
    seen_before = exists().where(
        earlier.c.experiment == own.c.experiment,
        earlier.c.unit == own.c.unit,
        tuple_(earlier.c.started_at, earlier.c.run_id) < order,
    )
    first = (
        select(own)
        .where(own.c.experiment == experiment, own.c.started_at <= now, ~seen_before)
        .where(order > cursor if cursor else true())
        .order_by(own.c.started_at, own.c.run_id)
        .limit(RUNS_PER_READ)
        .subquery("first")
    )
    window = (
        select(later.c.run_id, later.c.started_at)
        .where(later.c.experiment == experiment, later.c.unit == first.c.unit)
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
        ExposedUnit(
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
    experiment: str,
    *,
    counted_until: datetime,
    read_until: datetime,
    too_late: timedelta,
) -> datetime | None:
    """The earliest start of a run that belongs to a counted unit, and arrived after `read_until`.

    A run that arrived `too_late` after its start is left out.
    """
    window = definition.window
    own, same_unit = exposures, exposures.alias("same_unit")
    first_exposure = (
        select(func.min(same_unit.c.started_at))
        .where(same_unit.c.experiment == experiment, same_unit.c.unit == own.c.unit)
        .scalar_subquery()
    )
    query = (
        select(func.min(own.c.started_at))
        .join_from(runs, own, (own.c.experiment == experiment) & (own.c.run_id == runs.c.id))
        .where(runs.c.agent == definition.agent, runs.c.arrived_at > read_until)
        .where(own.c.started_at > runs.c.arrived_at - too_late)
        .where(own.c.started_at <= counted_until + window)
        .where(first_exposure.between(own.c.started_at - window, counted_until))
    )
    earliest: datetime | None = await connection.scalar(query)
    return earliest
