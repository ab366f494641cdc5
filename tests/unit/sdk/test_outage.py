import json
import socket
import subprocess
import sys
from contextlib import closing

from trimtab.sdk._spill import orphans

PROGRAM = """
import sys
from trimtab.sdk import Agent
from trimtab.settings import Settings

settings = Settings(kafka=sys.argv[1], home=sys.argv[2], buffer_bytes=10_000, spill_bytes=50_000)
prompt = {"kind": "prompt", "content": "Hello"}
agent = Agent("briefing", settings=settings, strategies={"system": prompt})
for _ in range(100):
    with agent.run() as run:
        run.output = run.prompt("system")
print(run.output, agent.wait_for_versions(0.1), agent.flush(0.1), agent.dropped)
"""


def test_with_the_broker_down_an_agent_serves_exits_and_accounts_for_every_event(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Bound and not listening, so nothing else can take it.
        command = [sys.executable, "-c", PROGRAM, f"127.0.0.1:{closed.getsockname()[1]}", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)

    served, dropped = done.stdout.rsplit(" ", 1)
    assert served == "Hello False False"
    assert "unsent" in done.stderr
    assert "Traceback" not in done.stderr
    left = []
    for segment in orphans(*(tmp_path / "spill").iterdir()):
        with closing(segment):
            left += [message for frame in segment.frames() for message in segment.read(frame)]
    *runs, report = left
    assert 0 < json.loads(report.value)["dropped"] == int(dropped) == 100 - len(runs) < 100
