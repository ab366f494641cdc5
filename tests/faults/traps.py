"""Makes a fault at an exact moment, by wrapping the drivers under a service.

A trap is a file, so that it can be set in a process that already runs. It springs once.
"""

import asyncio
import os
import signal
from pathlib import Path
from typing import Literal

import msgspec
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.commit import OffsetCommitRequest
from aiokafka.protocol.produce import ProduceRequest
from asyncpg.transaction import Transaction

Moment = Literal["commit", "offsets", "produce", "produced"]
"""Just before a transaction commits that wrote to a table; just before offsets of a topic are
committed; just before records go to a topic; just after Kafka has acknowledged them."""

Action = Literal["kill", "pause", "hold", "lose_request", "lose_reply"]
"""SIGKILL or SIGSTOP. At a commit also: keep that one transaction open until it is released, or
cut its connection just before or just after COMMIT has left."""


class Trap(msgspec.Struct, frozen=True):
    """`rows` is a condition that a row which the transaction wrote must meet."""

    moment: Moment
    target: str
    action: Action
    rows: str = "true"


class Catch(msgspec.Struct, frozen=True):
    """The id of a transaction and a row that it wrote, or the offset of each partition."""

    transaction: int | None = None
    row: dict = {}
    offsets: dict[int, int] = {}


def install(path: Path, prefix: str) -> None:
    """Watch for a trap in `path`, for as long as this process lives."""
    snare, send, commit = _Snare(path), AIOKafkaClient.send, Transaction.commit

    async def trapped_send(client, node, request, **options):
        trap = snare.set_for(*_MOMENTS.get(type(request), ()))
        partitions = trap and dict(request._topics).get(prefix + trap.target)
        if partitions and trap.moment == "offsets":
            snare.spring(trap, Catch(offsets={number: at for number, at, _ in partitions}))
        if partitions and trap.moment == "produce":
            snare.spring(trap, Catch())
        reply = await send(client, node, request, **options)
        if partitions and trap.moment == "produced":
            snare.spring(trap, Catch())
        return reply

    async def trapped_commit(transaction):
        trap, connection = snare.set_for("commit"), transaction._connection
        catch = trap and await _written(connection, trap)
        if catch and snare.spring(trap, catch):
            cut = connection._transport.abort
            if trap.action == "hold":
                while path.with_suffix(".catch").exists():
                    await connection.execute("SELECT pg_sleep(0.05)")
            elif trap.action == "lose_request":
                cut()
            elif trap.action == "lose_reply":
                # It runs once COMMIT is written, and before the socket is next read.
                asyncio.get_running_loop().call_soon(cut)
        await commit(transaction)

    AIOKafkaClient.send, Transaction.commit = trapped_send, trapped_commit


_MOMENTS = {OffsetCommitRequest: ("offsets",), ProduceRequest: ("produce", "produced")}
_SIGNALS = {"kill": signal.SIGKILL, "pause": signal.SIGSTOP}


async def _written(connection, trap):
    own = "pg_current_xact_id_if_assigned()"
    query = f"SELECT to_json(t)::text FROM {trap.target} t WHERE xmin = {own}::xid AND {trap.rows}"
    transaction = await connection.fetchval(f"SELECT {own}::text::bigint")
    row = transaction and await connection.fetchval(query)
    return row and Catch(transaction=transaction, row=msgspec.json.decode(row))


class _Snare:
    def __init__(self, path):
        self._path = path

    def set_for(self, *moments):
        try:
            trap = moments and msgspec.json.decode(self._path.read_bytes(), type=Trap)
        except FileNotFoundError:
            return None
        return trap if trap and trap.moment in moments else None

    def spring(self, trap, catch):
        """Returns False if another task was first."""
        try:
            self._path.unlink()
        except FileNotFoundError:
            return False
        save(self._path.with_suffix(".catch"), catch)
        if trap.action in _SIGNALS:
            os.kill(os.getpid(), _SIGNALS[trap.action])
        return True


def save(path: Path, value: Trap | Catch) -> None:
    draft = path.with_name(f"{path.name}.draft")
    draft.write_bytes(msgspec.json.encode(value))
    draft.rename(path)
