"""The events that wait for Kafka on disk."""

import contextlib
import logging
import os
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from trimtab.bus.codec import Message
from trimtab.sdk._identity import cluster_of
from trimtab.sdk._segment import SUFFIX, Frame, Segment, framed
from trimtab.settings import Settings

log = logging.getLogger("trimtab.sdk")

_SEGMENTS = 32  # A process keeps each of its files open, and frees space a file at a time.


def folder_for(settings: Settings) -> Path:
    """The spill folder of a cluster and prefix, so that a test's events never reach production."""
    return settings.home_path / "spill" / f"{settings.prefix}{cluster_of(settings)}"


class Spill:
    """One process's queue of batches, in a folder whose limit it shares with others.

    A disk error is never raised. It is not thread-safe.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder = folder
        self._limit = limit
        self._batches: deque[tuple[Segment, Frame]] = deque()
        self._warned = False

    def room(self) -> int:
        """Bytes left. A hundredth of the limit is kept for `leave`."""
        return self._limit - self._limit // 100 - self._used()

    def append(self, batch: list[Message], room: int) -> bool:
        """Write the batch if it fits `room` bytes. Returns whether it is on disk."""
        frame = framed(batch)
        if len(frame) > room:
            return False
        try:
            self._write(frame)
        except OSError as error:
            if not self._warned:
                message = "trimtab cannot spill to %s, so unsent events stay in memory: %s"
                log.warning(message, self._folder, error)
            self._warned = True
            return False
        return True

    def leave(self, messages: list[Message]) -> None:
        """Write a file for a later process to send, outside this queue."""
        frame = framed(messages)
        if len(frame) <= self._limit - self._used():
            with contextlib.suppress(OSError), contextlib.closing(self._create()) as segment:
                segment.append(frame)

    def oldest(self) -> tuple[list[Message], int]:
        """The oldest batch, and how many of its events damage has cost: all or none."""
        segment, frame = self._batches[0]
        batch = segment.read(frame)
        return batch, frame.count - len(batch)

    def release(self) -> int:
        """Forget the oldest batch. Returns how many events it was written with."""
        segment, frame = self._batches.popleft()
        if not self._batches or self._batches[0][0] is not segment:
            segment.delete()
        return frame.count

    def __bool__(self) -> bool:
        return bool(self._batches)

    def _write(self, frame: bytes) -> None:
        last = self._batches[-1][0] if self._batches else None
        if last and last.size < self._limit // _SEGMENTS:
            self._batches.append((last, last.append(frame)))
            return
        segment = self._create()
        try:
            self._batches.append((segment, segment.append(frame)))
        except OSError:
            segment.delete()
            raise

    def _create(self) -> Segment:
        if sys.platform == "win32":
            raise OSError("it needs POSIX file locks")
        for folder in reversed((self._folder, *self._folder.parents[:2])):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_ours(self._folder):
            raise PermissionError("it is not a folder of this user's own")
        return Segment.create(self._folder)

    def _used(self) -> int:
        used = 0
        for path in _files(self._folder):
            with contextlib.suppress(OSError):
                used += path.stat().st_size
        return used


def orphans(folder: Path) -> Iterator[Segment]:
    """The files of processes that have ended, oldest first. Close or delete each."""
    for path in sorted(_files(folder)):
        if path.suffix == SUFFIX and (segment := Segment.adopt(path)):
            yield segment


def _files(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir()) if _is_ours(folder) else []
    except OSError:
        return []


def _is_ours(folder: Path) -> bool:
    """Whether the folder is this user's own. Others' files would be sent with our credentials."""
    status = folder.stat()
    return sys.platform != "win32" and status.st_uid == os.geteuid() and not status.st_mode & 0o002
