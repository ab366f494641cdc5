"""When a strategy's learner is due. No I/O."""

from datetime import datetime, timedelta

from trimtab.schemas.definition import Plan
from trimtab.schemas.quantities import schedule

_RUNS_PER_PERIOD = 20


def is_due(plan: Plan, *, new_runs: int, requested: bool, last_at: datetime, now: datetime) -> bool:
    """`new_runs` counts the runs scored on the objective since the last lesson."""
    if new_runs < (plan.min_runs or 1):
        return False
    if requested:
        return True
    every = schedule(plan.every)
    if isinstance(every, timedelta):
        return now - last_at >= every and new_runs >= (plan.min_runs or _RUNS_PER_PERIOD)
    return new_runs >= every
