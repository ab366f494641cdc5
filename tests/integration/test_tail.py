"""Reading a topic from its end, as each promoter reads `progress`."""

import asyncio
from datetime import UTC, datetime

from trimtab.bus.publisher import open_publisher
from trimtab.bus.tail import tail
from trimtab.bus.topics import ensure_topics
from trimtab.schemas.catalog import PROGRESS
from trimtab.schemas.progress import Progress


def test_every_reader_hears_new_events_and_none_from_before_it_started(own_loop):
    settings = own_loop().settings
    heard = [], []

    async def listen():
        await ensure_topics(settings, role="scorer")
        async with open_publisher(settings, "scorer") as publisher, asyncio.timeout(120):
            await publisher.publish(Progress(agent="earlier", at=datetime.now(UTC)))
            readers = [asyncio.create_task(tail(settings, PROGRESS, each.append)) for each in heard]
            while not all(heard):
                await publisher.publish(Progress(agent="later", at=datetime.now(UTC)))
                await asyncio.sleep(0.1)
            for reader in readers:
                reader.cancel()
            await asyncio.wait(readers)

    asyncio.run(listen())
    assert [{event.agent for event in each} for each in heard] == [{"later"}, {"later"}]
