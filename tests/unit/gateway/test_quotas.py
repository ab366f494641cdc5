import asyncio
import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.plain_kafka import feedback, run
from trimtab.gateway.quotas import BURST_SECONDS, OVERHEAD_BYTES, Quotas
from trimtab.gateway.refusals import RefusedError
from trimtab.settings import Settings


async def test_a_token_past_its_quota_waits_as_told_and_still_reads_versions(edge):
    now = 0
    await edge.restart(quotas=Quotas(1024, lambda: now))
    edge.serve(1)
    many = [run("orders", f"r{n}") for n in range(100)]
    assert (await edge.post("/v1/runs", many)).status == 204

    refusal = await edge.post("/v1/runs", run("orders", "late"))

    assert refusal.status == 429
    assert "gateway_quota_bytes" in await refusal.text()
    assert (await edge.post("/v1/traces", {})).status == 429
    assert len(edge.events) == 100
    assert (await edge.client.get("/v1/agents/orders/strategies/system")).status == 200
    assert (await edge.post("/v1/runs", run("billing", "r"), "billing")).status == 204
    now = int(refusal.headers["Retry-After"]) - 1
    assert (await edge.post("/v1/runs", run("orders", "late"))).status == 429
    now += 1
    assert (await edge.post("/v1/runs", run("orders", "late"))).status == 204


async def test_one_token_cannot_take_all_the_room_for_bodies_in_flight(edge):
    def post_large():
        body = json.dumps(run("orders", "r")).ljust(17 * 2**20)
        return edge.client.post("/v1/runs", data=body, headers={"Content-Type": "application/json"})

    edge.acknowledging.clear()
    first = asyncio.ensure_future(post_large())
    await edge.waiting.wait()

    assert (await post_large()).status == 429
    edge.acknowledging.set()
    assert [(await first).status, (await post_large()).status] == [204, 204]


def test_the_default_admits_2000_runs_of_2_kb_a_second_for_as_long_as_they_come():
    now = 0
    quotas = Quotas(Settings().gateway_quota_bytes, lambda: now)
    admitted = 0
    for now in range(3600):  # noqa: B007 - it is the clock
        with contextlib.suppress(RefusedError):
            quotas.admit("token")
            quotas.charge("token", 2000 * (2000 + 2 * OVERHEAD_BYTES))
            admitted += 1

    assert admitted == 3600


@given(st.lists(st.tuples(st.floats(0, 5), st.integers(0, 50_000))))
def test_no_more_is_admitted_than_the_rate_the_burst_and_one_request(requests):
    now, admitted = 0, 0
    quotas = Quotas(1000, lambda: now)
    for pause, size in requests:
        now += pause
        with contextlib.suppress(RefusedError):
            quotas.admit("token")
            assert admitted <= 1000 * (now + BURST_SECONDS) + 1
            quotas.charge("token", size)
            admitted += size + OVERHEAD_BYTES


@pytest.mark.parametrize("at", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"])
async def test_an_impossible_time_is_refused_with_all_of_its_request(edge, at):
    step = {"id": "s", "name": "n", "started_at": at}
    bodies = [
        ("/v1/runs", [run("orders", "sound"), run("orders", "r", started_at=at)]),
        ("/v1/runs", run("orders", "r", steps=[step])),
        ("/v1/feedback", feedback("orders", "r", "ok", 1, at=at)),
    ]

    for path, body in bodies:
        reply = await edge.post(path, body)
        assert (reply.status, at in await reply.text()) == (400, True)
    assert edge.events == []
