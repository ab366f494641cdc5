import asyncio
import sys
import threading

import pytest

from trimtab.plugins.loader import STUCK_THREADS, StuckError, call
from trimtab.service.host import run_to_its_end


async def test_a_function_that_keeps_hanging_gets_no_more_threads_until_one_returns():
    release = threading.Event()

    def hang(answer=None):
        return answer or release.wait()

    async def time_out():
        async with asyncio.timeout(0):
            await call("shop", hang)

    calls = [time_out() for _ in range(STUCK_THREADS)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {TimeoutError}

    with pytest.raises(StuckError, match="64 earlier calls"):
        await call("shop", hang)
    assert await call("shop", len, "other functions go on") == 21
    assert await call("news", hang, "and so do other agents") == "and so do other agents"

    release.set()
    async with asyncio.timeout(30):
        while await asyncio.gather(call("shop", hang), return_exceptions=True) != [True]:
            await asyncio.sleep(0.01)


def raising(error):
    def in_a_thread():
        raise error

    async def awaited():
        raise error

    async def in_a_task_of_its_own():
        await asyncio.gather(awaited())

    return in_a_thread, awaited, lambda: awaited(), in_a_task_of_its_own


@pytest.mark.parametrize("error", [SystemExit, KeyboardInterrupt, asyncio.CancelledError])
@pytest.mark.parametrize("way", range(4))
def test_a_function_that_exits_is_an_error_and_the_service_goes_on(error, way):
    async def service():
        with pytest.raises(RuntimeError, match=error.__name__):
            await call("shop", raising(error())[way])
        return "still serving"

    assert run_to_its_end(service()) == "still serving"


def test_a_service_can_still_exit_by_itself():
    async def service():
        sys.exit(3)

    with pytest.raises(SystemExit, match="3"):
        run_to_its_end(service())


async def test_a_time_limit_still_cancels_a_call():
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await call("shop", asyncio.Event().wait)
