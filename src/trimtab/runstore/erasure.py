"""Finds and erases the runs that an erasure covers."""

from sqlalchemy import ColumnElement, Table, func

from trimtab.runstore.tables import runs
from trimtab.schemas.fields import SHARED


def covers(erasures: Table) -> ColumnElement[bool]:
    """Joins erasures to `runs`. A run with no unit is its own."""
    asked = erasures.c
    return (
        (asked.agent == runs.c.agent)
        & (asked.unit.is_(None) | (asked.unit == func.coalesce(runs.c.unit, runs.c.id)))
        & ((asked.tenant == SHARED) | (asked.tenant == runs.c.tenant))
        & (func.least(runs.c.started_at, runs.c.arrived_at) <= asked.at)
    )
