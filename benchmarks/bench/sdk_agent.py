"""An agent that records the payload through the SDK, and prints what that cost it."""

import gc
import os
import subprocess
import sys
import time

from benchmarks.bench.events import AGENT_FILE
from benchmarks.bench.payload import Turn, turns
from benchmarks.bench.sdk_timing import BURST, microseconds_in_thread
from trimtab.sdk import Agent


def record(agent: Agent, turn: Turn) -> None:
    with agent.run(unit=turn.customer, input=turn.request) as run:
        run.prompt("system", customer=turn.customer)
        for call in turn.calls:
            with run.step(call.tool, tool=call.tool, arguments=call.arguments) as step:
                step.result = call.result
        run.output = turn.reply
        run.input_tokens, run.output_tokens = turn.input_tokens, turn.output_tokens


def cpu(agent: Agent, runs: int) -> float:
    """Microseconds a run, in all threads, until Kafka has acknowledged the last."""

    def burst(some: list[Turn]) -> None:
        for turn in some:
            record(agent, turn)
        assert agent.flush(60)

    burst(list(turns(BURST, seed=1)))
    given = list(turns(runs))
    gc.freeze()
    started = time.process_time()
    for start in range(0, runs, BURST):
        burst(given[start : start + BURST])
    return 1e6 * (time.process_time() - started) / runs


def latency(agent: Agent, runs: int) -> float:
    return microseconds_in_thread(lambda turn: record(agent, turn), runs)


def memory(agent: Agent, runs: int) -> float:
    """Megabytes resident, beyond those of an interpreter that does nothing."""
    for turn in turns(runs):
        record(agent, turn)
    assert agent.flush(60)
    ps = "import os; os.system(f'ps -o rss= -p {%s}')"
    ours, bare = (
        int(subprocess.check_output([sys.executable, "-I", "-c", ps % pid]))
        for pid in ("os.getppid()", "os.getpid()")
    )
    return (ours - bare) * 1024 / 1e6


def load(agent: Agent, runs_per_second: int) -> None:
    """Until it is killed."""
    started = time.monotonic()
    for number, turn in enumerate(turns(10**9)):
        time.sleep(max(0, started + number / runs_per_second - time.monotonic()))
        record(agent, turn)


if __name__ == "__main__":
    airline, mode, size = Agent("airline", **AGENT_FILE), sys.argv[1], int(sys.argv[2])
    if mode == "outage":
        print(latency(airline, size), flush=True)
        os._exit(airline.dropped > 0)  # An ordinary exit would wait for Kafka.
    assert airline.wait_for_versions(60)
    print({"cpu": cpu, "latency": latency, "memory": memory, "load": load}[mode](airline, size))
    assert airline.flush(60)
    assert not airline.dropped
