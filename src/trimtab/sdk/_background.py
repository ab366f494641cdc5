"""The SDK's own thread and event loop, which survive a fork."""

import asyncio
import encodings.idna  # noqa: F401 - imported now: a fork during a later import would deadlock
import logging
import os
import socket
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any

_THREAD_NAME = "trimtab-sdk"
_KAFKA_LOGGERS = ("", ".conn", ".cluster", ".consumer.fetcher", ".producer.sender")

Job = Callable[[], Coroutine[Any, Any, None]]

# A forked child must never finalise its parent's loop: the two share sockets and one poller.
_inherited: list[object] = []


class _Loop(asyncio.SelectorEventLoop):
    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        # The default needs a thread pool, which Python shuts down before the flush at exit.
        return socket.getaddrinfo(host, port, **options)


class Background:
    """Runs long-lived coroutines on the SDK's thread. A forked child restarts them all."""

    def __init__(self) -> None:
        self._jobs: dict[Job, Future[None]] = {}
        self._launch()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._relaunch)

    def start(self, job: Job) -> None:
        self._jobs[job] = asyncio.run_coroutine_threadsafe(job(), self._loop)

    def cancel(self, job: Job) -> None:
        if running := self._jobs.pop(job, None):
            running.cancel()

    def call(self, callback: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(callback)

    def close(self, timeout: float) -> None:
        """End every job, and give them a moment to close their connections."""

        async def end() -> None:
            jobs = [task for task in asyncio.all_tasks() if task is not asyncio.current_task()]
            if jobs:
                await asyncio.wait(jobs, timeout=timeout)
            ended.set()

        ended = threading.Event()
        for job in list(self._jobs):
            self.cancel(job)
        asyncio.run_coroutine_threadsafe(end(), self._loop)
        ended.wait(timeout + 0.1)

    def _launch(self) -> None:
        self._loop = _Loop()
        threading.Thread(target=self._loop.run_forever, name=_THREAD_NAME, daemon=True).start()

    def _relaunch(self) -> None:
        _inherited.append((self._loop, asyncio.all_tasks(self._loop)))
        self._launch()
        for job in list(self._jobs):
            self.start(job)


def _from_another_thread(record: logging.LogRecord) -> bool:
    return record.threadName != _THREAD_NAME


# In an outage aiokafka logs ten errors a second. The SDK says it once, and leaves alone the
# logs of any Kafka client that the agent has of its own.
for _name in _KAFKA_LOGGERS:
    logging.getLogger(f"aiokafka{_name}").addFilter(_from_another_thread)
logging.getLogger("asyncio").addFilter(_from_another_thread)
