"""From `activate` to the last of 50 SDK clients, beside one bare message to 50 bare consumers.

Each client is a process. The two kinds take turns, while runs flow through the whole pipeline.
"""

import asyncio
import contextlib
import os
import signal
import sys
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from statistics import median, quantiles

from aiokafka.admin import NewTopic

from benchmarks.bench.events import AGENT_FILE
from benchmarks.bench.figures import Figure, Target
from benchmarks.bench.payload import PROMPT
from benchmarks.bench.reload_clients import AGENT, FLOOR_TOPIC, READY
from benchmarks.bench.rig import Rig
from tests.support.loop import Loop
from trimtab.bus import clients
from trimtab.bus.publisher import open_publisher
from trimtab.ledger.engine import open_ledger
from trimtab.operations.sender import Sender
from trimtab.schemas.commands import Activate, Actor, Approve, Propose
from trimtab.schemas.proposals import Candidate

_CLIENTS = 50
_TRIALS = 100
_RUNS_PER_SECOND = 200
_RECORD = b"x" * 400  # The size of the `versions` record.
_PAUSE_SECONDS = 0.03  # So that neither kind is timed while the other's clients tidy up.


def measure(rig: Rig) -> Iterator[Figure]:
    ours, bare = [], []
    for _ in range(rig.repeats):
        with rig.loop() as loop:
            loop.start("promoter", "scorer", "learner").apply(AGENT, AGENT_FILE)
            ours_taken, bare_taken = zip(*asyncio.run(_trials(loop, rig)), strict=True)
            ours.append(ours_taken)
            bare.append(bare_taken)
    yield Figure(
        key="reload_vs_floor",
        what=f"p99 from `activate` to the last of {_CLIENTS} clients",
        unit="ms",
        ours=[quantiles(taken, n=100, method="inclusive")[-1] for taken in ours],
        reference=[quantiles(taken, n=100, method="inclusive")[-1] for taken in bare],
        target=Target(at_most=5),
    )
    yield Figure(
        key="reload_median_vs_floor",
        what="the median of the same",
        unit="ms",
        ours=list(map(median, ours)),
        reference=list(map(median, bare)),
    )


async def _trials(loop: Loop, rig: Rig) -> list[tuple[float, float]]:
    settings, taken = loop.settings, []
    async with clients.admin(settings) as admin:
        await admin.create_topics([NewTopic(settings.prefix + FLOOR_TOPIC, 1, 1)])
    async with (
        open_publisher(settings, "bench") as publisher,
        open_ledger(settings) as engine,
        _program(loop, "reload_clients", "sdk", _CLIENTS) as sdks,
        _program(loop, "reload_clients", "bare", _CLIENTS) as bares,
        _program(loop, "sdk_agent", "load", _RUNS_PER_SECOND),
    ):
        await _last_to_say(sdks, READY)
        await _last_to_say(bares, READY)
        sender = Sender(publisher, engine, Actor(name="bench"))
        for version in range(2, 3 + max(2, rig.sized(_TRIALS))):
            activate = await _approved(sender, version)
            started = time.monotonic()
            await sender.publish(activate)
            ours = await _last_to_say(sdks, str(version)) - started
            await asyncio.sleep(_PAUSE_SECONDS)
            started = time.monotonic()
            async with publisher.producer() as producer:
                await producer.send_and_wait(
                    settings.prefix + FLOOR_TOPIC, _RECORD, b"%d" % version
                )
            taken.append((1000 * ours, 1000 * (await _last_to_say(bares, str(version)) - started)))
    [(stored,)] = await asyncio.to_thread(loop.sql, "SELECT count(*) FROM runs")
    assert stored > _RUNS_PER_SECOND * sum(map(sum, taken)) / 1000, "The load did not flow."
    return taken[1:]  # The first opens connections.


async def _approved(sender: Sender, version: int) -> Activate:
    """The command that will serve a new version."""
    proposal, command = uuid.uuid4().hex, uuid.uuid4().hex
    who = {"agent": AGENT, "actor": sender.actor, "at": datetime.now(UTC)}
    candidate = Candidate(strategy="system", content=f"{PROMPT} This is edition {version}.")
    await sender.publish(Propose(id=proposal, candidate=candidate, **who))
    [decision] = await sender.command(Approve, agent=AGENT, proposal=proposal, then="wait")
    assert decision.kind == "approved", decision.reason
    await asyncio.sleep(_PAUSE_SECONDS)
    return Activate(id=command, proposal=proposal, **who)


async def _last_to_say(lines: asyncio.StreamReader, word: str) -> float:
    times = []
    async with asyncio.timeout(120):
        while len(times) < _CLIENTS:
            said, at = (await lines.readline()).decode().split()
            if said == word:
                times.append(float(at))
    return max(times)


@contextlib.asynccontextmanager
async def _program(loop: Loop, module: str, *given: object) -> AsyncIterator[asyncio.StreamReader]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", f"{__package__}.{module}", *map(str, given)),
        env=os.environ | loop.env,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        yield process.stdout
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
