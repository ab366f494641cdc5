"""One file of spilled events: a row of frames, each a checksummed batch.

Whoever holds a file's lock owns it. The kernel lets go of the lock when its holder dies, in
whatever way, so a file that can be locked is an orphan.
"""

import contextlib
import io
import os
import struct
import sys
import time
import weakref
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from trimtab.bus.codec import Message

if sys.platform != "win32":
    import fcntl

SUFFIX = ".v1"
"""The format's version. A file of another is left for the release that can read it."""

_CHECKSUM = struct.Struct("<I")
_FIELDS = struct.Struct("<III")  # The body's length, its number of events, and its checksum.
_HEADER = _FIELDS.size + _CHECKSUM.size

_held: weakref.WeakSet[io.FileIO] = weakref.WeakSet()


def framed(messages: list[Message]) -> bytes:
    body = msgspec.msgpack.encode(messages)
    fields = _FIELDS.pack(len(body), len(messages), zlib.crc32(body))
    return fields + _CHECKSUM.pack(zlib.crc32(fields)) + body


@dataclass(frozen=True, slots=True)
class Frame:
    start: int
    length: int
    count: int
    checksum: int


class Segment:
    """An open file, and its lock. Making one and appending to it raise OSError."""

    def __init__(self, path: Path, flags: int) -> None:
        self._path = path
        self._file = io.FileIO(os.open(path, flags | os.O_RDWR | os.O_NOFOLLOW, 0o600), "r+")
        _held.add(self._file)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Another process may have locked and deleted it since it was opened.
            self.size = path.stat().st_size
        except OSError:
            self.close()
            raise

    @classmethod
    def create(cls, folder: Path) -> Self:
        """A new, locked file in the folder. Names sort by age."""
        while True:
            path = folder / f"{time.time_ns():020}-{os.urandom(4).hex()}{SUFFIX}"
            try:
                return cls(path, os.O_CREAT | os.O_EXCL)
            except (BlockingIOError, FileNotFoundError):
                # Before it was locked, another process took the empty file for an orphan.
                if not folder.is_dir():
                    raise

    @classmethod
    def adopt(cls, path: Path) -> Self | None:
        """Take over the file of an ended process. None if its owner lives, or if it is gone."""
        try:
            return cls(path, 0)
        except OSError:
            return None

    def append(self, frame: bytes) -> Frame:
        """Write all of the frame, or none of it."""
        written = 0
        try:
            while written < len(frame):
                written += os.pwrite(self._file.fileno(), frame[written:], self.size + written)
        except OSError:
            self._file.truncate(self.size)
            raise
        start, self.size = self.size + _HEADER, self.size + written
        return Frame(start, *_FIELDS.unpack_from(frame))

    def frames(self) -> Iterator[Frame]:
        """The file's frames, up to its end or to a torn header."""
        position = 0
        while len(header := self._read(position, _HEADER)) == _HEADER:
            fields, checksum = header[: _FIELDS.size], header[_FIELDS.size :]
            if _CHECKSUM.pack(zlib.crc32(fields)) != checksum:
                return
            yield (frame := Frame(position + _HEADER, *_FIELDS.unpack(fields)))
            position = frame.start + frame.length

    def read(self, frame: Frame) -> list[Message]:
        """The frame's messages, or none if it is torn or damaged."""
        body = self._read(frame.start, frame.length)
        if zlib.crc32(body) != frame.checksum:
            return []
        return msgspec.msgpack.decode(body, type=list[Message])

    def delete(self) -> None:
        with contextlib.suppress(OSError):  # At worst it is sent again.
            self._path.unlink()
        self.close()

    def close(self) -> None:
        self._file.close()

    def _read(self, position: int, length: int) -> bytes:
        try:
            return os.pread(self._file.fileno(), length, position)
        except OSError:
            return b""


def _close_inherited() -> None:
    """Close the parent's files in a forked child, which would keep them locked past its death."""
    for file in list(_held):
        file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)
