"""Looks at a consumer group, and moves its offsets, from outside it."""

import asyncio
import contextlib
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError, GroupCoordinatorNotAvailableError

from trimtab.bus import clients
from trimtab.settings import Settings

_FETCH_SECONDS = 3


class Unread(NamedTuple):
    """The first record of a partition that a group has not committed, and when Kafka got it."""

    offset: int
    at: datetime


class Position(NamedTuple):
    """A group's offset in a partition, or -1 if it has none, and the oldest that Kafka keeps."""

    committed: int
    oldest: int


async def positions(
    settings: Settings, group: str, partitions: list[TopicPartition]
) -> dict[TopicPartition, Position]:
    async with clients.admin(settings) as admin, clients.consumer(settings) as consumer:
        name = settings.prefix + group
        committed = await admin.list_consumer_group_offsets(name, partitions=partitions)
        oldest = await consumer.beginning_offsets(partitions)
    return {p: Position(committed[p].offset, oldest[p]) for p in partitions}


async def first_unread(
    settings: Settings, group: str, topics: Collection[str]
) -> dict[TopicPartition, Unread]:
    """The first uncommitted record of each partition that has one. Topics have no prefix.

    Raises GroupAuthorizationFailedError if these credentials may not know.
    """
    names = {settings.prefix + topic for topic in topics}
    async with clients.admin(settings) as admin, clients.consumer(settings) as consumer:
        partitions = [
            TopicPartition(topic["topic"], partition["partition"])
            for topic in await admin.describe_topics()
            if topic["topic"] in names
            for partition in topic["partitions"]
        ]
        if not partitions:
            return {}
        done = await admin.list_consumer_group_offsets(
            settings.prefix + group, partitions=partitions
        )
        starts = await consumer.beginning_offsets(partitions)
        ends = await consumer.end_offsets(partitions)
        firsts = {p: max(starts[p], done[p].offset) for p in partitions}
        waiting = [p for p in partitions if firsts[p] < ends[p]]
        if waiting:
            consumer.assign(waiting)
        for partition in waiting:
            consumer.seek(partition, firsts[partition])
        found = {}
        # What is left of a partition can be a transaction's marker, which is never delivered.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FETCH_SECONDS):
                while waiting:
                    record = await consumer.getone(*waiting)
                    waiting.remove(partition := TopicPartition(record.topic, record.partition))
                    consumer.pause(partition)
                    at = datetime.fromtimestamp(record.timestamp / 1000, UTC)
                    found[partition] = Unread(record.offset, at)
        return found


async def members(settings: Settings, group: str) -> int | None:
    """How many consumers are in the group, or None if these credentials may not know."""
    async with clients.admin(settings) as admin:
        try:
            [reply] = await admin.describe_consumer_groups([settings.prefix + group])
        except GroupAuthorizationFailedError:
            return None
        except GroupCoordinatorNotAvailableError:  # No group has ever joined this cluster.
            return 0
    [described] = reply.to_object()["groups"]
    refused = described["error_code"] == GroupAuthorizationFailedError.errno
    return None if refused else len(described["members"])


async def commit(settings: Settings, group: str, offsets: Mapping[TopicPartition, int]) -> None:
    """Set the group's offsets. Kafka refuses this while the group has members."""
    async with clients.consumer(settings, group) as consumer:
        consumer.assign(list(offsets))
        await consumer.commit(dict(offsets))
