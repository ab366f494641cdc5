"""Compares the arms by their totals, which runs that are not reported yet cannot both mislead.

A mean is of the runs that have come, so it flatters an arm whose failures are late. That arm has
fewer bad runs than its share gives it, but no more good ones. Likewise, an arm whose successes are
late has fewer good runs, but no more bad ones. A real difference shows in both totals.
"""

import math

from trimtab.evidence.measure import Measure
from trimtab.evidence.sequential import Tally
from trimtab.schemas.evidence import Contrast


def lead(contrast: Contrast, measure: Measure, tally: Tally) -> float:
    """The candidate's lead in standard errors, by the weaker total. It is 0 if they disagree."""
    share = tally.expected_candidates / tally.units
    more_good = _excess(contrast, measure, share, measure.worst)
    fewer_bad = -_excess(contrast, measure, share, measure.low + measure.high - measure.worst)
    return min(more_good, fewer_bad, key=abs) if more_good * fewer_bad > 0 else 0.0


def _excess(contrast: Contrast, measure: Measure, share: float, origin: float) -> float:
    """How far the candidate's total distance from `origin` is above its share, in standard errors.

    A run that is not reported adds nothing to either total, as if its value were `origin`.
    """
    width = measure.high - measure.low
    candidate = contrast.candidate_units * abs((contrast.candidate or 0.0) - origin) / width
    control = contrast.control_units * abs((contrast.control or 0.0) - origin) / width
    variance = share * (1 - share) * (candidate + control)
    return ((1 - share) * candidate - share * control) / math.sqrt(variance) if variance else 0.0
