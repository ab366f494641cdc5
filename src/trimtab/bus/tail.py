"""Reads a topic from its end, in no consumer group, so that every replica hears every event."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from trimtab.bus import clients
from trimtab.bus.backoff import delays
from trimtab.bus.codec import EventError, decode
from trimtab.schemas.catalog import Event, Topic
from trimtab.settings import Settings

log = logging.getLogger(__name__)


async def tail(settings: Settings, topic: Topic, receive: Callable[[Event], None]) -> None:
    """Report new events until cancelled. It suits only hints, which may be lost or repeated.

    Of the events that arrive together, only each key's last is decoded, so a flood costs little.
    """
    for delay in delays():
        try:
            async with clients.consumer(settings, start="latest", wait_ms=5000) as consumer:
                consumer.subscribe([settings.prefix + topic.name])
                while True:
                    for records in (await consumer.getmany(timeout_ms=10_000)).values():
                        for record in {record.key: record for record in records}.values():
                            with contextlib.suppress(EventError):
                                receive(decode(topic, record.headers, record.value))
        except Exception as error:
            log.warning("Cannot read %s, and will keep trying: %s", topic.name, error)
            await asyncio.sleep(delay)
