import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from trimtab.service.host import Host
from trimtab.service.scheduler import Scheduler
from trimtab.service.stall_detector import StallDetector
from trimtab.settings import Settings


@pytest.fixture
def host():
    return Host("test", Settings(tick_seconds=0.001))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


async def test_wakes_during_a_call_cause_one_more_and_then_the_agent_costs_nothing(host):
    calls, release = [], asyncio.Event()

    async def work(agent):
        calls.append(agent)
        await release.wait()

    before, scheduler = asyncio.all_tasks(), Scheduler(host, "work", work)
    scheduler.wake("a")
    await until(lambda: calls)
    for _ in range(5):
        scheduler.wake("a")
    release.set()

    await until(lambda: asyncio.all_tasks() == before)
    assert calls == ["a", "a"]


async def test_work_runs_again_at_its_deadline_with_no_wake(host):
    calls, deadline = [], datetime.now(UTC) + timedelta(milliseconds=50)

    async def work(_):
        calls.append(datetime.now(UTC))
        return deadline if len(calls) == 1 else None

    Scheduler(host, "work", work).wake("a")

    await until(lambda: len(calls) == 2)
    assert calls[1] >= deadline - timedelta(milliseconds=5)


async def test_a_wake_does_not_wait_for_a_distant_deadline(host):
    calls = []

    async def work(agent):
        calls.append(agent)
        return datetime.now(UTC) + timedelta(days=1)

    scheduler = Scheduler(host, "work", work)
    scheduler.wake("a")
    await until(lambda: calls)
    scheduler.wake("a")

    await until(lambda: len(calls) == 2)
    scheduler.cancel("a")


async def test_failing_work_is_retried_and_reported_and_delays_no_other_agent(host):
    host.stalls, broken, done = StallDetector(patience=0), {"a"}, []

    async def work(agent):
        if agent in broken:
            raise ValueError(agent)
        done.append(agent)

    scheduler = Scheduler(host, "work", work, at_once=1)
    scheduler.wake("a")
    scheduler.wake("b")
    await until(lambda: done == ["b"])
    assert host.stalls.stalled() == ["work"]

    broken.clear()

    await until(lambda: done == ["b", "a"])
    assert host.stalls.stalled() == []


async def test_cancelling_ends_the_running_call(host):
    events = []

    async def work(_):
        events.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            events.append("ended")

    scheduler = Scheduler(host, "work", work)
    scheduler.wake("a")
    await until(lambda: events)
    scheduler.cancel("a")

    await until(lambda: events == ["started", "ended"])
