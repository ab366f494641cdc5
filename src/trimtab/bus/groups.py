"""Looks at a consumer group, and moves its offsets, from outside it."""

from collections.abc import Mapping
from typing import NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError, GroupCoordinatorNotAvailableError

from trimtab.bus import clients
from trimtab.settings import Settings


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
    """Kafka refuses this while the group has members."""
    async with clients.consumer(settings, group) as consumer:
        consumer.assign(list(offsets))
        await consumer.commit(dict(offsets))
