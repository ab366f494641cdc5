"""A measured figure and its target."""

import math
import random
from collections.abc import Callable, Sequence
from statistics import median
from typing import TypeVar

import msgspec

T = TypeVar("T")


class Figure(msgspec.Struct, frozen=True):
    """`met` is None for a figure that has no target."""

    case: str
    measured: str
    target: str = ""
    met: bool | None = None


def repeat(case: str, trials: int, trial: Callable[[random.Random], T]) -> list[T]:
    """Each trial has its own seed, so a short run is the start of the full one."""
    return [trial(random.Random(f"{case}/{number}")) for number in range(trials)]


def rate(
    case: str,
    what: str,
    hits: Sequence[bool],
    at_most: float | None = None,
    at_least: float | None = None,
) -> Figure:
    share = sum(hits) / len(hits)
    measured = f"{what} {share:.1%} of {len(hits):,}"
    if at_least is not None:
        return Figure(case, measured, f"at least {at_least:.0%}", share >= at_least)
    if at_most is None:
        return Figure(case, measured)
    return Figure(case, measured, f"at most {at_most:.0%}", share <= at_most)


def delay(case: str, what: str, runs: Sequence[float], at_most: int | None = None) -> Figure:
    """The median of `runs`, in which a trial that never got there counts as infinity."""
    middle = median(runs)
    reached = sum(map(math.isfinite, runs))
    measured = f"median {middle:,.0f} runs to {what} ({reached:,} of {len(runs):,} did)"
    if at_most is None:
        return Figure(case, measured)
    return Figure(case, measured, f"at most {at_most:,}", middle <= at_most)
