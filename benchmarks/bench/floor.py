"""The floor: a bare consumer that decodes the events and copies them into PostgreSQL.

It has no index, key or check, and stores the bytes that it was sent. It decodes one batch while
PostgreSQL takes the last. As the scorer does, it commits its offsets after each transaction.
Run as a program, it prints the seconds from joining its group until all is stored.
"""

import asyncio
import gc
import sys
import time

import asyncpg
import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from trimtab.schemas.runs import Run, Trace
from trimtab.settings import Settings
from trimtab.settings.sources import load_settings

_BATCH = 4000
_RUN, _TRACE = msgspec.json.Decoder(Run), msgspec.json.Decoder(Trace)

Row = tuple[str, str, bytes]


async def drain(settings: Settings, events: int) -> float:
    ledger = await asyncpg.connect(settings.database)
    await ledger.execute("CREATE TABLE floor (run_id text, agent text, event bytea)")
    consumer = AIOKafkaConsumer(
        bootstrap_servers=settings.kafka,
        group_id=f"{settings.prefix}floor",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
    )

    async def store(rows: list[Row], offsets: dict[TopicPartition, int]) -> None:
        await ledger.copy_records_to_table("floor", records=rows)
        await consumer.commit(offsets)

    async with consumer, asyncio.TaskGroup() as tasks:
        consumer.subscribe([f"{settings.prefix}runs", f"{settings.prefix}traces"])
        started, storing = time.monotonic(), tasks.create_task(asyncio.sleep(0))
        while events > 0:
            batches = await consumer.getmany(timeout_ms=250, max_records=_BATCH)
            rows: list[Row] = []
            for partition, records in batches.items():
                if partition.topic.endswith("runs"):
                    rows += [((e := _RUN.decode(r.value)).id, e.agent, r.value) for r in records]
                else:
                    rows += [
                        ((e := _TRACE.decode(r.value)).run_id, e.agent, r.value) for r in records
                    ]
                await asyncio.sleep(0)
            if rows:
                await storing
                offsets = {p: records[-1].offset + 1 for p, records in batches.items()}
                storing = tasks.create_task(store(rows, offsets))
                events -= len(rows)
        await storing
        seconds = time.monotonic() - started
    await ledger.execute("DROP TABLE floor")
    await ledger.close()
    return seconds


if __name__ == "__main__":
    gc.disable()
    print(asyncio.run(drain(load_settings(), int(sys.argv[1]))))
