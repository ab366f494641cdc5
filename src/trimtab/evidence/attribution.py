"""Which release, model or label accounts for a fall.

A value's share of the fall is the part that goes away when its runs are left out. That covers a
value that got worse, a bad one that is new and a bad one that grew. It is a lead, not a proof.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from trimtab.evidence.measure import Measure
from trimtab.schemas.evidence import Cause

_SMALLEST_SHARE = 0.25
_STANDARD_ERRORS = 2.5
_TAKEOVER = 0.5
"""A value whose part of the traffic grew by this much needs no comparison with other runs."""
_FEWEST_RUNS = 20


class Slice(msgspec.Struct, frozen=True):
    """Count and sum of the scores with one value of one dimension, before and after the onset."""

    dimension: str
    value: str
    before_count: int
    before_total: float
    after_count: int
    after_total: float


def explain(measure: Measure, slices: Iterable[Slice]) -> list[Cause]:
    """The values that account for the fall, best first; empty if it is spread evenly.

    Each dimension's slices should cover all runs, with a value for those that lack the label.
    """
    dimensions: defaultdict[str, list[Slice]] = defaultdict(list)
    for part in slices:
        dimensions[part.dimension].append(part)
    causes = [cause for parts in dimensions.values() for cause in _causes(measure, parts)]
    # Of two values that account for as much, the one with worse scores is the narrower lead.
    return sorted(causes, key=lambda c: (-round(c.share_of_fall, 2), measure.sign * c.after))


def _causes(measure: Measure, parts: Sequence[Slice]) -> list[Cause]:
    whole = Slice(
        dimension=parts[0].dimension,
        value="",
        before_count=sum(part.before_count for part in parts),
        before_total=math.fsum(part.before_total for part in parts),
        after_count=sum(part.after_count for part in parts),
        after_total=math.fsum(part.after_total for part in parts),
    )
    if not (whole.before_count and whole.after_count):
        return []
    return [
        Cause(
            dimension=part.dimension,
            value=part.value,
            share_of_fall=share,
            before=part.before_total / part.before_count if part.before_count else None,
            after=part.after_total / part.after_count,
        )
        for part in parts
        if part.after_count and (share := _share_of_fall(measure, part, whole)) >= _SMALLEST_SHARE
    ]


def _share_of_fall(measure: Measure, part: Slice, whole: Slice) -> float:
    """The part of the fall that goes away without this value, or 0 if chance could explain it."""
    before, after = whole.before_total / whole.before_count, whole.after_total / whole.after_count
    fall = measure.sign * (before - after)
    own_before = part.before_total / part.before_count if part.before_count else before
    own_after = part.after_total / part.after_count
    own_fall = max(measure.sign * (before - own_after), measure.sign * (own_before - own_after))
    if fall <= 0 or own_fall < fall / 2:
        return 0.0

    growth = part.after_count / whole.after_count - part.before_count / whole.before_count
    others_before = whole.before_count - part.before_count
    others_after = whole.after_count - part.after_count
    if others_after < _FEWEST_RUNS:
        return 1.0 if growth >= _TAKEOVER else 0.0

    rest_after = (whole.after_total - part.after_total) / others_after
    rest_before, noise = before, 1 / others_after - 1 / whole.after_count
    if others_before:
        rest_before = (whole.before_total - part.before_total) / others_before
        noise += 1 / others_before - 1 / whole.before_count
    explained = fall - measure.sign * (rest_before - rest_after)
    error = math.sqrt(_variance(measure, (before + after) / 2) * noise)
    if growth < _TAKEOVER and explained < _STANDARD_ERRORS * error:
        return 0.0
    return min(1.0, explained / fall)


def _variance(measure: Measure, mean: float) -> float:
    """A variance guessed from the mean: that of pass/fail, or an exponential's far below a cap."""
    above, below = max(0.0, mean - measure.low), max(0.0, measure.high - mean)
    return above * (above if below > 20 * above else below)
