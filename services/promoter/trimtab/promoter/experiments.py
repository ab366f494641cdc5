"""Feeds an experiment's matured units to its test."""

from datetime import datetime, timedelta
from itertools import groupby

from msgspec import structs
from sqlalchemy import exists, select, true, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.evidence import sequential
from trimtab.promoter import plots
from trimtab.promoter.core import gate
from trimtab.promoter.core.measures import Yardstick
from trimtab.promoter.core.turn import Turn
from trimtab.promoter.core.units import Exposed, UnitRun, matured
from trimtab.promoter.results import outcome_columns, outcome_of
from trimtab.store import runs as stored
from trimtab.store.records import ExperimentState
from trimtab.store.spans import held_since
from trimtab.store.tables.scorer import exposures, runs

_UNITS_PER_READ = 2000
_RUNS_PER_UNIT = 200
# A backlog is looked at as often as live traffic would have been, so that it ends where it should.
_UNITS_PER_LOOK = 50
_PATIENCE = timedelta(minutes=5)


async def look(connection: AsyncConnection, turn: Turn, settle: timedelta) -> bool:
    """Count the units that have matured since the last look. Returns whether more are ready."""
    experiment, definition = turn.lineage.experiment, turn.definition
    assert experiment is not None
    # A watch asks only whether this version does harm; earlier losses were weighed before.
    yardstick = Yardstick(definition, turn.lineage.carried if experiment.stage == "canary" else {})
    if experiment.stage == "watch":
        waived = gate.accepted_losses(turn.proposals[experiment.proposal])
        yardstick.measures = [m for m in yardstick.measures if m.name not in waived]
    watermark = await stored.watermark(connection)
    settled_by = watermark - settle - definition.maturity
    exposed_by = settled_by - definition.window
    # The cursor must not pass a run whose spans are still being put together.
    if in_parts := await held_since(connection, turn.lineage.agent):
        exposed_by = min(exposed_by, in_parts - settle)
    exposed = await _exposed(connection, turn, experiment, exposed_by)
    ready = list(matured(exposed, yardstick, settled_by))

    for start in range(0, len(ready) or 1, _UNITS_PER_LOOK):
        piece = ready[start : start + _UNITS_PER_LOOK]
        tally = sequential.observe(experiment.tally, yardstick.measures, (u for _, u in piece))
        cursor = piece[-1][0] if piece else experiment.cursor
        if not exposed and cursor and cursor[0] < exposed_by - 2 * _PATIENCE:
            # Only known units are returning. Move on, or each look would reread all their runs.
            cursor = exposed_by - _PATIENCE, ""
        turn.update(experiment=structs.replace(experiment, tally=tally, cursor=cursor))
        stage, alpha = experiment.stage, experiment.alpha
        evidence = sequential.judge(tally, yardstick.measures, stage=stage, alpha=alpha)
        if piece:
            await plots.record(connection, experiment, evidence)
        gate.look(turn, evidence, as_of=cursor[0] if piece and cursor else watermark)
        following = turn.lineage.experiment
        if following is None or following.id != experiment.id:
            return False
        experiment = following
    return len(ready) == _UNITS_PER_READ


async def _exposed(
    connection: AsyncConnection, turn: Turn, experiment: ExperimentState, until: datetime
) -> list[Exposed]:
    """First exposures past the cursor, in order, each with the runs of its unit's window."""
    own, earlier, later = exposures, exposures.alias("earlier"), exposures.alias("later")
    order = tuple_(own.c.started_at, own.c.run_id)
    seen_before = exists().where(
        earlier.c.experiment == own.c.experiment,
        earlier.c.unit == own.c.unit,
        tuple_(earlier.c.started_at, earlier.c.run_id) < order,
    )
    first = (
        select(own)
        .where(own.c.experiment == experiment.id, own.c.started_at <= until, ~seen_before)
        .where(order > experiment.cursor if experiment.cursor else true())
        .order_by(own.c.started_at, own.c.run_id)
        .limit(_UNITS_PER_READ)
        .subquery("first")
    )
    window = (
        select(later.c.run_id)
        .where(later.c.experiment == experiment.id, later.c.unit == first.c.unit)
        .where(later.c.started_at <= first.c.started_at + turn.definition.window)
        .order_by(later.c.started_at, later.c.run_id)
        .limit(_RUNS_PER_UNIT)
        .lateral("unit_window")
    )
    heading = first.c.started_at, first.c.run_id, first.c.candidate, first.c.share
    rows = await connection.execute(
        select(*heading, runs.c.settled_at, *outcome_columns(turn.definition.gated_verifiers))
        .select_from(first)
        .join(window, true())
        .join(runs, (runs.c.id == window.c.run_id) & (runs.c.agent == turn.lineage.agent))
        .order_by(first.c.started_at, first.c.run_id)
    )
    return [
        Exposed(
            (started_at, run_id),
            candidate,
            share,
            [UnitRun(outcome_of(row), row.settled_at, row.pending) for row in unit],
        )
        for (started_at, run_id, candidate, share), unit in groupby(rows, key=lambda row: row[:4])
    ]
