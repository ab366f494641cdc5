"""The libraries' private attributes that trimtab uses, for want of a public way.

pyproject.toml caps each of these libraries. Before raising a cap, run these and tests/faults.
"""

import asyncpg
import faust
from aiokafka import AIOKafkaConsumer


async def test_aiokafka_closes_a_consumers_connections_through_its_client(monkeypatch):
    consumer, closed = AIOKafkaConsumer(), []

    async def close():
        closed.append(True)

    monkeypatch.setattr(consumer._client, "close", close)
    await consumer.stop()

    assert closed


def test_asyncpg_keeps_a_connections_transport():
    assert "_transport" in asyncpg.Connection.__slots__


async def test_faust_calls_the_hook_for_a_rebalance_while_it_stops():
    called = []

    class Stopping(faust.App):
        should_stop = True

        def _on_rebalance_when_stopped(self):
            called.append(True)

    await Stopping("test")._on_partitions_revoked(set())

    assert called
