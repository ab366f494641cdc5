import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.support.commands import trimtab, trimtab_json
from trimtab.datasets import read_cases
from trimtab.sdk import Agent
from trimtab.testing import Recorder

ROOT = Path(__file__).parents[3]
AGENT_FILES = [*sorted(ROOT.glob("examples/*/agent.yaml")), ROOT / "src/trimtab/demo/agent.yaml"]


@pytest.fixture(scope="module")
def schema():
    return Draft202012Validator(trimtab_json("schema"))


@pytest.mark.parametrize("name", ["triage", "no", "null", "Help-Desk"])
def test_init_writes_an_agent_that_is_valid_by_check_and_by_the_schema_it_names(tmp_path, name):
    trimtab_json("init", tmp_path, "--name", name)

    text = (tmp_path / "agent.yaml").read_text()
    named = text.partition("\n")[0].removeprefix("# yaml-language-server: $schema=")
    assert trimtab_json("check", tmp_path / "agent.yaml")["ok"]
    assert yaml.safe_load(text)["agent"] == name
    Draft202012Validator(json.loads((tmp_path / named).read_text())).validate(yaml.safe_load(text))


def test_the_first_prompt_gets_half_of_the_cases_and_a_better_one_gets_them_all(tmp_path):
    trimtab_json("init", tmp_path)
    agent, cases = Agent.load(tmp_path / "agent.yaml"), read_cases(tmp_path / "cases.csv")
    handle = runpy.run_path(str(tmp_path / "triage_agent.py"))["handle"]
    first = agent.definition.strategies["system"].content

    with Recorder(agent) as recorder:
        before = sum(handle(agent.run(input=case.input)) == case.expected for case in cases)
        recorder.activate("system", first.replace("slow", "slow, password, login, upload"))
        after = sum(handle(agent.run(input=case.input)) == case.expected for case in cases)

    assert (before, after, len(cases)) == (6, 12, 12)


def test_init_writes_nothing_if_one_of_its_files_exists(tmp_path):
    (tmp_path / "cases.csv").write_text("mine")

    assert "has cases.csv" in trimtab_json("init", tmp_path, status=1)["error"]
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("cases.csv", "mine")]


def test_init_refuses_a_name_that_is_no_modules(tmp_path):
    assert trimtab("init", tmp_path, "--name", "../7up").exit_code == 2


@pytest.mark.parametrize("file", AGENT_FILES, ids=lambda file: file.parent.name)
def test_an_example_agent_file_is_valid_by_the_schema(schema, file):
    keys = yaml.safe_load(file.read_text())

    schema.validate(keys)
    assert not schema.is_valid(keys | {"improve": {"aproval": "auto"}})


def test_the_schema_describes_every_key(schema):
    sections = schema.schema, *schema.schema["$defs"].values()

    keys = ((s["title"], *key) for s in sections for key in s["properties"].items())
    assert [(title, name) for title, name, key in keys if "description" not in key] == []


def test_the_shell_completes_a_commands_options():
    asked = {"COMP_WORDS": "trimtab export --ch", "COMP_CWORD": "2"}

    offered = subprocess.check_output(
        [Path(sys.executable).with_name("trimtab")],
        env=os.environ | asked | {"_TRIMTAB_COMPLETE": "complete_bash"},
        text=True,
    )

    assert offered.split() == ["--check"]
