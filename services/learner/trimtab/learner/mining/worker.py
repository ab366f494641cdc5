"""A process for mining, so that it never holds the interpreter while scores wait."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

T = TypeVar("T")


class Worker:
    """Runs functions in one child process, which starts at the first call and after a crash."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    async def call(self, work: Callable[[], T]) -> T:
        self._pool = self._pool or ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _start
        )
        try:
            return await asyncio.wrap_future(self._pool.submit(work))
        except BrokenProcessPool:
            self._pool = None
            raise


def _start() -> None:
    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal's Ctrl-C is the learner's to handle.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Exit when the learner does. A pool's process would outlive one that is killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)
