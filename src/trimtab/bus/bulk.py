"""Sends many messages for a fraction of the CPU that `Publisher.send` takes.

It fills Kafka's record batches itself, so a message costs no future and no hashing in Python. But
concurrent calls share no batch, and a key's partition is librdkafka's choice, not aiokafka's.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable

from aiokafka import AIOKafkaProducer

from trimtab.bus.codec import Message
from trimtab.bus.publisher import Publisher, all_acknowledged


async def send_in_bulk(publisher: Publisher, messages: Iterable[Message]) -> None:
    """Returns once all are acknowledged, each key's in order. If it raises, some may be sent."""
    counts: dict[str, int] = {}
    shares: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
    async with publisher.producer() as producer:
        for message in messages:
            if (topic := publisher.prefix + message.topic) not in counts:
                counts[topic] = len(await producer.partitions_for(topic))
            shares[topic, zlib.crc32(message.key.encode()) % counts[topic]].append(message)
        await all_acknowledged(
            _send(producer, publisher.source, *place, share) for place, share in shares.items()
        )


async def _send(
    producer: AIOKafkaProducer, source: str, topic: str, partition: int, share: list[Message]
) -> None:
    sent = 0
    while sent < len(share):
        batch = producer.create_batch()
        for message in share[sent:]:
            key, headers = message.key.encode(), message.headers(source)
            if batch.append(timestamp=None, key=key, value=message.value, headers=headers) is None:
                break
        sent += batch.record_count()
        await (await producer.send_batch(batch, topic, partition=partition))
