"""What a deployment costs with no traffic, with 10 agents and with 1,000."""

import asyncio
import contextlib
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.bench import usage
from benchmarks.bench.backlog import SCORES_PER_RUN, Pipeline
from benchmarks.bench.events import AGENT_FILE
from benchmarks.bench.figures import Figure, Target
from benchmarks.bench.payload import PROMPT
from benchmarks.bench.rig import Rig
from tests.support.loop import Loop
from tests.support.waiting import eventually
from trimtab import agentfile
from trimtab.bus.publisher import open_publisher
from trimtab.schemas.commands import Actor, Apply
from trimtab.stack.services import SERVICES

_SIZES = 10, 1000
_RUNS_PER_AGENT = 3
_SETTLE_SECONDS = 40
_SECONDS = 60
_QUERY = re.compile(r"LOG: +(statement|execute [^:]*):")

_SYSTEM = AGENT_FILE["strategies"]["system"] | {"learner": {"use": "analyst"}}
_LEARNING = AGENT_FILE | {"strategies": {"system": _SYSTEM}, "improve": {"every": "daily"}}
_EXECUTED = AGENT_FILE | {"entrypoint": "tests.support.troubles:run_until_let_go"}


def measure(rig: Rig) -> Iterator[Figure]:
    """Each agent has scored runs and a daily lesson. One more has an executor, and a canary."""
    few, many = (_idle(rig, rig.sized(size)) for size in _SIZES)
    for size, (cpu, _) in zip(_SIZES, (few, many), strict=True):
        for name in SERVICES:
            yield Figure(
                key=f"idle_{name}_{size}",
                what=f"CPU with {size:,} idle agents",
                unit="% of a core",
                ours=[cpu[name]],
                target=Target(at_most=2),
            )
    yield Figure(
        key="idle_queries",
        what=f"queries with {_SIZES[1]:,} idle agents beside {_SIZES[0]}",
        unit="a second",
        ours=[many[1]],
        reference=[few[1]],
        target=Target(at_most=1.2),
    )


def _idle(rig: Rig, agents: int) -> tuple[dict[str, float], float]:
    """Each process's percentage of a core, and PostgreSQL's queries a second."""
    with rig.loop() as loop:
        loop.start(*SERVICES)
        _populate(rig, loop, [f"airline-{number}" for number in range(agents)])
        time.sleep(_SETTLE_SECONDS)
        with _counting_queries(rig, loop) as queries:
            before = usage.cpu_seconds(rig, loop)
            time.sleep(_SECONDS)
            after = usage.cpu_seconds(rig, loop)
            cpu = {name: 100 * (after[name] - before[name]) / _SECONDS for name in before}
            return cpu, queries() / _SECONDS


def _populate(rig: Rig, loop: Loop, names: list[str]) -> None:
    async def apply() -> None:
        async with open_publisher(loop.settings, "bench") as publisher:
            definitions = (agentfile.from_mapping(_LEARNING | {"agent": name}) for name in names)
            sent = {"at": datetime.now(UTC), "actor": Actor(name="bench")}
            await publisher.publish(
                *(Apply(id=d.agent, agent=d.agent, definition=d, **sent) for d in definitions)
            )

    def count(query: str) -> int:
        return loop.sql(query)[0][0] or 0

    asyncio.run(apply())
    eventually(lambda: count("SELECT count(*) FROM agents") == len(names), timeout=600)
    loop.apply("executed", _EXECUTED | {"improve": {"evidence": ["canary"]}})
    proposal = loop.propose("executed", "system", f"{PROMPT} Be brief.")
    loop.proposal_in(proposal, "waiting")
    loop.cli("approve", proposal, "--canary")
    loop.proposal_in(proposal, "canary")
    runs = _RUNS_PER_AGENT * len(names)
    Pipeline(rig, loop, names).fill(runs)
    windowed = "SELECT sum(scores) FROM series"
    eventually(lambda: count(windowed) == runs * SCORES_PER_RUN, timeout=600)
    # The learner spreads this work over minutes, and is not idle until it is done.
    eventually(lambda: count("SELECT count(*) FROM failure_groups") == len(names), timeout=1200)


@contextlib.contextmanager
def _counting_queries(rig: Rig, loop: Loop) -> Iterator[Callable[[], int]]:
    """By PostgreSQL's own log of statements, in which BEGIN and COMMIT count too."""
    processes = rig.infrastructure.processes
    [(folder,)] = loop.sql("SHOW data_directory")
    settings, log = Path(folder, "postgresql.auto.conf"), processes.log("postgres")
    as_it_was, start = settings.read_text(), log.stat().st_size

    def configure(text: str) -> None:
        settings.write_text(text)
        os.kill(processes.pid("postgres"), signal.SIGHUP)

    configure(f"{as_it_was}log_statement = all\n")
    try:
        yield lambda: len(_QUERY.findall(log.read_bytes()[start:].decode(errors="replace")))
    finally:
        configure(as_it_was)
