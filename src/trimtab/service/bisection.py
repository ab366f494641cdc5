"""Finds the events that make a batch fail, and applies the rest."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

SINGLED_OUT = 50
"""How many of one owner's items in a batch are traced one by one. Each costs a few attempts."""


class Failure(NamedTuple, Generic[T]):
    """Items that failed together. If there are several, some may be sound."""

    items: list[T]
    error: Exception


async def apply_what_can_be(
    items: Sequence[T], apply: Callable[[list[T]], Awaitable[None]], owner: Callable[[T], Hashable]
) -> list[Failure[T]]:
    """Apply each item once, or return it as failed. One owner's items keep their order.

    A batch that fails is halved, between owners first, so no item fails for another owner's. The
    work that one owner can cause is bounded: past `SINGLED_OUT`, a part that fails is not halved.
    """
    failures: list[Failure[T]] = []
    singled_out = Counter[Hashable]()

    async def attempt(part: list[T]) -> None:
        try:
            await apply(part)
            return
        except Exception as error:
            failure = Failure(part, error)
        owned = defaultdict[Hashable, list[T]](list)
        for item in part:
            owned[owner(item)].append(item)
        if len(owned) > 1:
            for groups in _halves(list(owned.values())):
                await attempt([item for group in groups for item in group])
        elif len(part) > 1 and singled_out[owner(part[0])] < SINGLED_OUT:
            for half in _halves(part):
                await attempt(half)
        else:
            singled_out[owner(part[0])] += 1
            failures.append(failure)

    if items:
        await attempt(list(items))
    return failures


def _halves(items: list[T]) -> tuple[list[T], list[T]]:
    return items[: len(items) // 2], items[len(items) // 2 :]
