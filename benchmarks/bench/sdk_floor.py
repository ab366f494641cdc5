"""Bare aiokafka sends again what the SDK has just sent, and prints its CPU microseconds a run.

Keys, values and headers are ready before the clock starts, and its durability is the SDK's.
`batches` is the fastest way that we know; `send` is the usual one.
"""

import asyncio
import gc
import sys
import time
import zlib
from collections import defaultdict

from aiokafka import AIOKafkaProducer

from benchmarks.bench.sdk_timing import BURST
from trimtab.bus import clients
from trimtab.settings import Settings, load_settings

Record = tuple[str, bytes, bytes, list[tuple[str, bytes]]]


async def by_send(producer: AIOKafkaProducer, records: list[Record], _: int) -> None:
    for topic, key, value, headers in records:
        await producer.send(topic, value, key, headers=headers)
    await producer.flush()


async def by_batches(producer: AIOKafkaProducer, records: list[Record], partitions: int) -> None:
    batches = defaultdict(producer.create_batch)
    for topic, key, value, headers in records:
        place = topic, zlib.crc32(key) % partitions
        while batches[place].append(timestamp=None, key=key, value=value, headers=headers) is None:
            await producer.send_batch(batches.pop(place), topic, partition=place[1])
    for (topic, partition), batch in batches.items():
        await producer.send_batch(batch, topic, partition=partition)
    await producer.flush()


async def sent_by_the_sdk(settings: Settings, runs: int) -> list[Record]:
    """Two records for each run. It fails if Kafka has fewer runs than the SDK was given."""
    by_run: defaultdict[bytes, dict[str, Record]] = defaultdict(dict)
    whole: list[Record] = []
    async with clients.consumer(settings) as consumer, asyncio.timeout(60):
        consumer.subscribe([f"{settings.prefix}runs", f"{settings.prefix}traces"])
        while len(whole) < 2 * runs:
            for records in (await consumer.getmany(timeout_ms=100)).values():
                for r in (r for r in records if r.topic not in by_run[r.key]):
                    by_run[r.key][r.topic] = r.topic, r.key, r.value, list(r.headers)
                    if len(by_run[r.key]) == 2:
                        whole += by_run[r.key].values()
    return whole


async def main(way: str, runs: int) -> float:
    settings, send = load_settings(), {"send": by_send, "batches": by_batches}[way]
    records = await sent_by_the_sdk(settings, BURST + runs)
    gc.disable()
    async with clients.producer(settings) as producer:
        await send(producer, records[: 2 * BURST], settings.partitions)
        started = time.process_time()
        for start in range(2 * BURST, len(records), 2 * BURST):
            await send(producer, records[start : start + 2 * BURST], settings.partitions)
        return 1e6 * (time.process_time() - started) / runs


if __name__ == "__main__":
    print(asyncio.run(main(sys.argv[1], int(sys.argv[2]))))
