import asyncio

import pytest

from trimtab.bus.clients import _stop


def test_a_client_that_is_cancelled_from_within_as_it_stops_does_not_end_its_caller():
    async def stop_as_aiokafka_does():
        backing_off = asyncio.create_task(asyncio.sleep(60))
        backing_off.cancel()
        await backing_off

    async def caller():
        await _stop(stop_as_aiokafka_does())
        return "goes on"

    assert asyncio.run(caller()) == "goes on"


def test_a_caller_that_is_cancelled_while_a_client_stops_ends():
    async def caller():
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        await _stop(asyncio.sleep(60))

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(caller())
