"""Reads and writes topics, and looks at consumer groups, from outside the services."""

import asyncio

from aiokafka import TopicPartition

from trimtab.bus import clients
from trimtab.bus.codec import EventError, decode, encode


def send(settings, *events, partition=None, clock=None):
    """As another producer would, whose `clock` stamps the records."""

    async def produce():
        async with clients.producer(settings) as producer:
            acknowledgements = [
                await producer.send(
                    settings.prefix + message.topic,
                    message.value,
                    message.key.encode(),
                    partition=partition,
                    timestamp_ms=clock and round(1000 * clock.timestamp()),
                    headers=message.headers("/faults"),
                )
                for message in map(encode, events)
            ]
            await asyncio.gather(*acknowledgements)

    asyncio.run(produce())


def events(settings, topic):
    """Every readable event in the topic now, each partition's in order."""

    async def read():
        partitions = await clients.partitions(settings, settings.prefix + topic.name)
        found = []
        async with clients.consumer(settings) as consumer:
            consumer.assign(partitions)
            ends = await consumer.end_offsets(partitions)
            while any([await consumer.position(p) < end for p, end in ends.items()]):
                for records in (await consumer.getmany(timeout_ms=200)).values():
                    found += filter(None, (_event(topic, record) for record in records))
        return found

    return asyncio.run(read())


def _event(topic, record):
    try:
        return decode(topic, record.headers, record.value)
    except EventError:
        return None


def committed(settings, group, topic):
    """The group's offset in each partition."""

    async def ask():
        partitions = _partitions(settings, topic)
        async with clients.admin(settings) as admin:
            offsets = await _committed(admin, settings.prefix + group, partitions)
        return {partition.partition: offset for partition, offset in offsets.items()}

    return asyncio.run(ask())


def wait_until_read(settings, group, *topics, timeout=60):
    """Until the group has committed all that is in these topics now."""

    async def wait():
        partitions = _partitions(settings, *topics)
        async with clients.consumer(settings) as consumer:
            ends = await consumer.end_offsets(partitions)
        deadline = asyncio.get_running_loop().time() + timeout
        async with clients.admin(settings) as admin:
            while True:
                offsets = await _committed(admin, settings.prefix + group, partitions)
                if not (unread := {p: ends[p] - n for p, n in offsets.items() if n < ends[p]}):
                    return
                assert asyncio.get_running_loop().time() < deadline, f"{group} has {unread} to read"
                await asyncio.sleep(0.1)

    asyncio.run(wait())


def _partitions(settings, *topics):
    """Of topics that are not compacted."""
    numbers = range(settings.partitions)
    return [TopicPartition(settings.prefix + topic, n) for topic in topics for n in numbers]


async def _committed(admin, group, partitions):
    found = await admin.list_consumer_group_offsets(group, partitions=partitions)
    return {partition: max(0, found[partition].offset) for partition in partitions}
