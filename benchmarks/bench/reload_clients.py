"""Fifty processes that follow a topic, and each print a line when a record has taken effect.

A line is the record's version, and the time by the clock that all processes share.
"""

import asyncio
import gc
import os
import sys
import threading
import time
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

import trimtab.sdk._agent
from benchmarks.bench.events import AGENT_FILE
from trimtab.sdk._reloader import Reloader
from trimtab.settings import load_settings

AGENT = "airline"
FLOOR_TOPIC = "floor"
READY = "ready"


def say(what: object) -> None:
    os.write(sys.stdout.fileno(), f"{what} {time.monotonic()}\n".encode())


class Watched(Reloader):
    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "snapshot":  # Every run that starts from here on is served from it.
            say(value.choose("", None)["system"].served.version)


def sdk(number: int) -> None:
    """It has a cache of its own to keep, as on a machine of its own."""
    trimtab.sdk._agent.Reloader = Watched
    settings = load_settings(home=f"{load_settings().home}/client-{number}")
    assert trimtab.sdk.Agent(AGENT, settings=settings, **AGENT_FILE).wait_for_versions(120)
    say(READY)
    threading.Event().wait()


def bare(_: int) -> None:
    async def follow() -> None:
        settings = load_settings()
        async with AIOKafkaConsumer(bootstrap_servers=settings.kafka) as consumer:
            consumer.assign([partition := TopicPartition(settings.prefix + FLOOR_TOPIC, 0)])
            await consumer.position(partition)
            say(READY)
            async for record in consumer:
                say(record.key.decode())

    asyncio.run(follow())


if __name__ == "__main__":
    gc.freeze()
    for number in range(int(sys.argv[2])):
        if os.fork() == 0:
            {"sdk": sdk, "bare": bare}[sys.argv[1]](number)
    os.wait()
