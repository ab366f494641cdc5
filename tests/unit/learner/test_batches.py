import asyncio

import pytest

from trimtab.learner.batches import in_lists


async def numbers(count):
    for number in range(count):
        yield number


async def test_every_item_is_handled_once_in_order_within_the_limit():
    lists = []

    async def handle(gathered):
        lists.append(gathered)
        await asyncio.sleep(0)

    await in_lists(numbers(250), handle, weigh=lambda _: 2, limit=14)
    assert [number for gathered in lists for number in gathered] == list(range(250))
    assert max(map(len, lists)) == 7


async def test_an_item_does_not_wait_for_the_next():
    handled = asyncio.Queue()

    async def one_at_a_time():
        for number in range(3):
            yield number
            assert await handled.get() == [number]

    async with asyncio.timeout(10):
        await in_lists(one_at_a_time(), handled.put, weigh=lambda _: 1, limit=100)


async def test_a_failure_ends_the_stream_before_any_later_item_is_handled():
    lists = []

    async def fail(gathered):
        lists.append(gathered)
        raise OSError

    with pytest.raises(ExceptionGroup):
        await in_lists(numbers(500), fail, weigh=lambda _: 1, limit=2)
    assert lists == [[0, 1]]
