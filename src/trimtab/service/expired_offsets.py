"""Reports events that Kafka deleted before their consumer had read them.

Kafka's clients skip to the oldest record that is left, and raise nothing.
"""

import logging
from collections.abc import Iterable

from aiokafka import TopicPartition

from trimtab.bus import groups
from trimtab.bus.dead_letters import Record
from trimtab.service import metrics
from trimtab.settings import Settings

log = logging.getLogger(__name__)

_MARKER = 1  # A producer that uses transactions ends each with a marker, which takes an offset.


class ExpiredOffsets:
    def __init__(self, settings: Settings, group: str) -> None:
        self._settings = settings
        self._group = group
        self._next: dict[tuple[str, int], int] = {}

    async def report(self, records: Iterable[Record]) -> None:
        """Count and log any expired events. Call before the commit. It raises nothing."""
        if not (jumps := self._jumps(records)):
            return
        try:
            found = await groups.positions(self._settings, self._group, list(jumps))
        except Exception as error:
            log.warning("Cannot tell whether events expired unread: %s", error)
            return
        for partition, (expected, resumed) in jumps.items():
            # A jump is also what a rebalance looks like, so the group's own offset decides.
            unread, kept = max(expected, found[partition].committed), found[partition].oldest
            if (lost := min(kept, resumed) - unread) > 0:
                metrics.EXPIRED.labels(partition.topic).inc(lost)
                log.error(
                    "%d events of %s/%d, from offset %d, expired with no record of being read",
                    *(lost, *partition, unread),
                )

    def _jumps(self, records: Iterable[Record]) -> dict[TopicPartition, tuple[int, int]]:
        """Where a partition did not go on from the last record: the offsets expected and found."""
        jumps = {}
        for record in records:
            key = record.topic, record.partition
            expected = self._next.get(key, 0)
            if record.offset > expected + (_MARKER if expected else 0):
                jumps[TopicPartition(*key)] = expected, record.offset
            self._next[key] = record.offset + 1
        return jumps
