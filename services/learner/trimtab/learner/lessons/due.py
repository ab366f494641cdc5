"""When a strategy's learner is due. No I/O."""

from datetime import datetime, timedelta

from trimtab.schemas.definition import Plan
from trimtab.schemas.quantities import schedule

_RUNS_PER_PERIOD = 20


def due_at(plan: Plan, *, new_runs: int, requested: bool, last_at: datetime) -> datetime | None:
    """When the next lesson is due, or None if it needs more runs.

    `new_runs` counts the runs scored on the objective since the last lesson, at `last_at`.
    """
    if new_runs < (plan.min_runs or 1):
        return None
    if requested:
        return last_at
    every = schedule(plan.every)
    if isinstance(every, timedelta):
        return last_at + every if new_runs >= (plan.min_runs or _RUNS_PER_PERIOD) else None
    return last_at if new_runs >= every else None
