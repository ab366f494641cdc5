"""docs/tutorial.md, followed to the letter in an empty folder."""

import json
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.manual import snippets
from tests.support.waiting import eventually


@pytest.fixture
def shell(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "TRIMTAB_HOME": str(tmp_path / "home")}

    def run(script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    yield run
    run("trimtab down --delete")


def outline(text):
    """Without what differs each time: ids, figures, and the widths of columns."""
    return " ".join(re.sub(r"\b[\da-f]{8,}\b|\d+(\.\d+)?", "0", text).split())


def shows(output, expected):
    return all(outline(line) in outline(output) for line in expected.splitlines()) and output


def test_the_tutorial_leads_from_an_existing_agent_to_an_approved_improvement(shell, tmp_path):
    printed, proposal = "", "PROPOSAL"
    for snippet, following in pairwise([*snippets("docs/tutorial.md"), None]):
        if snippet.file:
            (tmp_path / snippet.file).write_text(snippet.text)
        elif snippet.language != "text":
            script = snippet.text.replace("PROPOSAL", proposal)
            expected = following.text if following and following.language == "text" else ""
            if script == "trimtab proposals list\n":  # The reader is told to repeat this one.
                eventually(lambda s=script, e=expected: shows(shell(s), e))
                [proposal] = (p["id"] for p in json.loads(shell("trimtab proposals list --json")))
                continue
            output = shell(script)
            assert not expected or shows(output, expected), f"{snippet} printed:\n{output}"
            printed += output

    before, after = map(int, re.findall(r"(\d+) of 300 reached", printed))
    assert after > before + 100
    assert "of 300 reached" in shell("python traffic.py"), "the agent works with trimtab down"
