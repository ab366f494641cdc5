import asyncio
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from trimtab.service.bisection import SINGLED_OUT, apply_what_can_be


class Item(NamedTuple):
    place: int
    agent: str
    bad: bool


def narrowed(pairs):
    """The items, those applied, those that failed, and the attempts that it took."""
    items, applied, attempts = [Item(n, *pair) for n, pair in enumerate(pairs)], [], []

    async def apply(part):
        attempts.append(part)
        if any(item.bad for item in part):
            raise ValueError
        applied.extend(part)

    failures = asyncio.run(apply_what_can_be(items, apply, lambda item: item.agent))
    return items, applied, [item for failure in failures for item in failure.items], len(attempts)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=SINGLED_OUT))
def test_only_bad_items_fail_and_each_agents_others_are_applied_once_in_order(pairs):
    items, applied, failed, _ = narrowed(pairs)

    assert sorted(failed) == [item for item in items if item.bad]
    for agent in "abc":
        own = [item for item in items if item.agent == agent and not item.bad]
        assert [item for item in applied if item.agent == agent] == own


def test_a_flood_from_one_agent_takes_few_attempts_and_costs_no_other_an_item():
    items, applied, failed, attempts = narrowed([("flood", True), ("calm", False)] * 4000)

    assert (failed, applied) == (items[::2], items[1::2])
    assert attempts < 3 * SINGLED_OUT


def test_a_sound_batch_is_one_attempt_however_many_agents_it_has():
    assert narrowed([(str(n), False) for n in range(100)])[3] == 1
