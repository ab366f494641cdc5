"""Brings Kafka's offsets into line with a ledger that was restored from a backup."""

from datetime import datetime, timedelta

from msgspec import Struct

from trimtab.bus import clients, groups
from trimtab.errors import OperationError
from trimtab.ledger.engine import open_ledger
from trimtab.runstore import runs as stored
from trimtab.schemas.catalog import SCORES, TOPICS
from trimtab.settings import Settings

# Records carry their producer's clock. Reading one again changes nothing.
_CLOCK_SKEW = timedelta(minutes=10)


class Rewound(Struct, frozen=True, kw_only=True):
    """The scorer will read `events` again: all that Kafka has from `since` on."""

    since: datetime
    events: int


async def rewind(settings: Settings) -> Rewound:
    """Move the scorer back to the ledger's watermark, and the learner past all scores.

    The scorer publishes anew the scores that the backup lacks, under new ids. So the learner must
    not apply those that Kafka has from before the restore.
    """
    for service in ("scorer", "learner"):
        if await groups.members(settings, service):
            raise OperationError(
                f"A {service} is running. Stop the services, restore the backup, and rewind "
                "before any starts. One that was killed stays in its group for some seconds."
            )
    async with open_ledger(settings) as engine, engine.connect() as connection:
        since = max(await stored.watermark(connection) - _CLOCK_SKEW, stored.NEVER)
    async with clients.consumer(settings) as consumer:
        read = [
            partition
            for topic in TOPICS
            if "scorer" in topic.readers and not topic.compacted
            for partition in await clients.partitions(settings, settings.prefix + topic.name)
        ]
        ends = await consumer.end_offsets(read)
        found = await consumer.offsets_for_times(dict.fromkeys(read, int(since.timestamp() * 1000)))
        scores = await clients.partitions(settings, settings.prefix + SCORES.name)
        past_scores = await consumer.end_offsets(scores)
    starts = {p: found[p].offset if found[p] else ends[p] for p in read}
    await groups.commit(settings, "learner", past_scores)
    await groups.commit(settings, "scorer", starts)
    return Rewound(since=since, events=sum(ends[p] - starts[p] for p in read))
