"""The load's agent in a process of its own, which a scenario starts, drives and kills."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from tests.faults.agent import KEYS
from trimtab.sdk import Agent


class Embedded:
    """Use it in a `with` block. Processes that have one `home` share its cache and its spill."""

    def __init__(self, rig, home, **variables):
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, rig.load.name],
            cwd=Path(__file__).parents[2],
            env={**os.environ, **rig.loop.env, "TRIMTAB_HOME": str(home), **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self._process.pid
        self.kept, self.dropped = [], []

    def serve(self, count=1):
        """The version that the last run had. A run is one event, so it is kept or dropped."""
        for _ in range(count):
            print(run_id := uuid.uuid4().hex, file=self._process.stdin, flush=True)
            version, dropped = json.loads(self._process.stdout.readline())
            (self.dropped if dropped else self.kept).append(run_id)
        return version

    def exit(self):
        self._process.stdin.close()
        assert self._process.wait(30) == 0

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self._process.__exit__(*error)


if __name__ == "__main__":
    agent = Agent(sys.argv[1], **KEYS)
    for line in sys.stdin:
        before = agent.dropped
        with agent.run(id=line.strip()) as run:
            run.output = run.prompt("system")
        print(json.dumps([run.served("system").version, agent.dropped > before]), flush=True)
