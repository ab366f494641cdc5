"""The installed command, as a new user runs it."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.waiting import eventually

AGENT_FILE = """\
agent: greeter
entrypoint: greeter:handle
strategies:
  system:
    kind: prompt
    content: Hello, {{name}}.
    variables:
      name: {required: true}
"""
CODE = """\
from pathlib import Path
from trimtab.sdk import Agent

agent = Agent.load(Path(__file__).with_name("agent.yaml"))

@agent.variable("name")
def name(run):
    return run.input.title()

def handle(run):
    return run.prompt("system")
"""


@pytest.fixture
def trimtab(tmp_path):
    def run(*arguments):
        done = subprocess.run(
            [Path(sys.executable).with_name("trimtab"), *arguments, "--json"],
            env={**os.environ, "TRIMTAB_HOME": str(tmp_path / "my home")},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    yield run
    run("down", "--delete")


def test_up_runs_a_written_and_a_generated_agent_and_their_data_survives_down_and_up(
    trimtab, tmp_path
):
    (tmp_path / "agent.yaml").write_text(AGENT_FILE)
    (tmp_path / "greeter.py").write_text(CODE)
    assert trimtab("status")["kafka"] is None

    up, *steps, show = (shlex.split(line)[1:] for line in trimtab("init", "my agent")["next"])

    status = trimtab(*up, "--agent", "agent.yaml")
    for step in steps:
        trimtab(*step)
    trimtab("apply", "agent.yaml")
    first = trimtab("run", "greeter", "sam")
    score = eventually(lambda: trimtab(*show)["scores"].get("right_team"))
    inbox = httpx.get(status["sign_in"], follow_redirects=True, trust_env=False)
    trimtab("down")

    assert status["ready"]
    assert "Nothing waits for you" in inbox.text
    assert score["value"] == 1
    assert first["output"] == "Hello, Sam."
    assert not any(
        psutil.pid_exists(p["pid"]) and psutil.Process(p["pid"]).status() != "zombie"
        for p in status["processes"].values()
    )
    trimtab("up")
    assert trimtab("runs", "show", first["id"])["output"] == "Hello, Sam."
    assert trimtab("run", "greeter", "kim")["versions"] == {"system": 1}
