"""A Kafka client that imports nothing of trimtab, as one in another language would be."""

import asyncio
import json
import uuid
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

SCHEMAS = Path(__file__).parents[2] / "schemas" / "json"


def validated(kind, payload):
    jsonschema.validate(payload, json.loads((SCHEMAS / f"{kind}.json").read_text()))
    return payload


def run(agent, run_id, **fields):
    now = datetime.now(UTC).isoformat()
    times = {"started_at": now, "ended_at": now}
    return {"id": run_id, "agent": agent, "status": "succeeded", **times, **fields}


def feedback(agent, run_id, name, value, **fields):
    when = {"id": uuid.uuid4().hex, "at": datetime.now(UTC).isoformat()}
    return {**when, "agent": agent, "run_id": run_id, "name": name, "value": value, **fields}


class PlainKafka:
    def __init__(self, settings):
        self._servers, self._prefix = settings.kafka, settings.prefix

    def send(
        self, topic, kind, *payloads, key=None, partition=None, compression=None, traceparent=None
    ):
        """A payload is a JSON value, or bytes to send as they are."""

        async def produce():
            async with AIOKafkaProducer(
                bootstrap_servers=self._servers, compression_type=compression
            ) as producer:
                for payload in payloads:
                    headers = {
                        "ce_specversion": "1.0",
                        "ce_id": uuid.uuid4().hex,
                        "ce_source": "/plain",
                        "ce_type": f"trimtab.{kind}",
                        "content-type": "application/json",
                    }
                    if traceparent:
                        headers["ce_traceparent"] = traceparent
                    await producer.send(
                        self._prefix + topic,
                        payload if isinstance(payload, bytes) else json.dumps(payload).encode(),
                        key=key and key.encode(),
                        partition=partition,
                        headers=[(name, value.encode()) for name, value in headers.items()],
                    )

        asyncio.run(produce())

    def read(self, topic):
        """Every JSON object in the topic now."""

        async def consume():
            name = self._prefix + topic
            async with AIOKafkaConsumer(
                name, bootstrap_servers=self._servers, auto_offset_reset="earliest"
            ) as consumer:
                ends = await consumer.end_offsets(list(consumer.assignment()))
                values = []
                while any([await consumer.position(p) < end for p, end in ends.items()]):
                    for records in (await consumer.getmany(timeout_ms=200)).values():
                        values += (json.loads(r.value) for r in records if r.value[:1] == b"{")
                return values

        return asyncio.run(consume())
