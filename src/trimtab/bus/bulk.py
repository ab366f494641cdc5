"""Sends many messages for a fraction of the CPU that `Publisher.send` takes.

It fills Kafka's record batches itself, so a message costs no future and no hashing in Python. But
concurrent calls share no batch, and a key's partition is librdkafka's choice, not aiokafka's.
"""

import asyncio
import zlib
from collections import defaultdict
from collections.abc import Iterable

from trimtab.bus.codec import Message
from trimtab.bus.publisher import Publisher


async def send_in_bulk(publisher: Publisher, messages: Iterable[Message]) -> None:
    """Returns once all are acknowledged, each key's in order. If it raises, some may be sent."""
    counts: dict[str, int] = {}
    shares: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
    for message in messages:
        if (topic := message.topic) not in counts:
            counts[topic] = len(await publisher.producer.partitions_for(publisher.prefix + topic))
        shares[topic, zlib.crc32(message.key.encode()) % counts[topic]].append(message)
    sends = (_send(publisher, *place, share) for place, share in shares.items())
    # All are awaited, so that none is still sending when the caller tries again.
    for error in await asyncio.gather(*sends, return_exceptions=True):
        if error:
            raise error


async def _send(publisher: Publisher, topic: str, partition: int, share: list[Message]) -> None:
    producer, source, sent = publisher.producer, publisher.source, 0
    while sent < len(share):
        batch = producer.create_batch()
        for message in share[sent:]:
            key, headers = message.key.encode(), message.headers(source)
            if batch.append(timestamp=None, key=key, value=message.value, headers=headers) is None:
                break
        sent += batch.record_count()
        await (await producer.send_batch(batch, publisher.prefix + topic, partition=partition))
