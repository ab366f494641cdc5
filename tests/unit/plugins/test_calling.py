import asyncio
import threading

import pytest

from trimtab.plugins.loading import STUCK_THREADS, StuckError, call


async def test_a_function_that_keeps_hanging_gets_no_more_threads_until_one_returns():
    release = threading.Event()

    def hang():
        return release.wait()

    calls = [asyncio.wait_for(call(hang), 0.05) for _ in range(STUCK_THREADS)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {TimeoutError}

    with pytest.raises(StuckError, match="64 earlier calls"):
        await call(hang)
    assert await call(len, "other functions go on") == 21

    release.set()
    async with asyncio.timeout(30):
        while await asyncio.gather(call(hang), return_exceptions=True) != [True]:
            await asyncio.sleep(0.01)
