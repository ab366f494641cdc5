"""Ids for this process, its cluster and its events, made with almost no system calls.

After a pause those are slow, and `urandom` also lets another thread take the interpreter's lock.
"""

import functools
import os
import socket
import time

from trimtab.schemas.hashing import digest
from trimtab.settings import Settings

_HOST = socket.gethostname()[:150]
_DIGITS = 20
_AT_ONCE = 64

_unused: list[str] = []


@functools.cache
def instance() -> str:
    return f"{_HOST}:{os.getpid()}"


def cluster_of(settings: Settings) -> str:
    """A digest of the bootstrap servers, which names a cluster even while it is down."""
    return digest(sorted(server.strip() for server in settings.kafka.split(",")))[:16]


def new_id() -> str:
    """A unique id that starts with the time, so that the ledger's indexes grow at one end."""
    while True:
        try:
            return f"{time.time_ns() // 1_000_000:012x}{_unused.pop()}"
        except IndexError:
            _unused.extend(os.urandom(_AT_ONCE * _DIGITS // 2).hex(" ", _DIGITS // 2).split())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=instance.cache_clear)
    os.register_at_fork(after_in_child=_unused.clear)
