"""Whether a failure group has grown or shrunk between two samples of runs.

This is the two-proportion z-test at 5%. The samples are not randomised, so the result describes
traffic, and is never evidence for the gate.
"""

import math

from trimtab.schemas.failures import Incidence, Trend

_Z = 1.96


def trend(before: Incidence, after: Incidence) -> Trend:
    if not (before.runs and after.runs):
        return "steady"
    pooled = (before.count + after.count) / (before.runs + after.runs)
    error = math.sqrt(pooled * (1 - pooled) * (1 / before.runs + 1 / after.runs))
    change = after.count / after.runs - before.count / before.runs
    if abs(change) <= _Z * error:
        return "steady"
    return "rising" if change > 0 else "falling"
