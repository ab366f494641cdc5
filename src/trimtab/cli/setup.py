"""Commands that set up an agent's folder. They need no stack."""

import os
import re
import shlex
import sys
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer
from msgspec import Struct
from rich.console import Group

from trimtab.agentfile.yaml_emitter import Emitter
from trimtab.cli import session, terminal
from trimtab.cli.session import command, finish
from trimtab.schemas.contract import agent_file_schema

app = typer.Typer()

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


class Started(Struct):
    files: list[str]
    next: list[str]


@command(app)
def init(
    folder: Annotated[Path, typer.Argument(help="Made if it is missing.")] = Path(),
    name: Annotated[str, typer.Option(help="The agent's name.")] = "triage",
) -> None:
    """Write a small agent that works, to start from. Replaces no file."""
    if not _NAME.fullmatch(name):
        rule = "start with a letter, and use up to 64 letters, digits, _ and -."
        raise typer.BadParameter(rule, param_hint="--name")
    module = f"{name.lower().replace('-', '_')}_agent"
    agent_file = Template(_starter("agent.yaml"))
    texts = {
        "agent.yaml": agent_file.substitute(agent=Emitter("ascii").flow(name), module=module),
        f"{module}.py": _starter("handler.py.txt"),
        "cases.csv": _starter("cases.csv"),
        "agent.schema.json": agent_file_schema(),
    }
    if taken := [file for file in texts if os.path.lexists(folder / file)]:
        advice = "Name another folder, as in `trimtab init my-agent`."
        session.fail(f"Nothing was written: {folder.absolute()} has {', '.join(taken)}. {advice}")
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in texts.items():
        with (folder / file).open("x", encoding="utf-8") as written:
            written.write(text)

    path = shlex.quote(str(folder / "agent.yaml"))
    commands = [
        f"trimtab up --agent {path}",
        f"trimtab apply {path}",
        f"trimtab run {name} 'I was charged twice' --id first",
        f"trimtab feedback first expected billing --agent {name}",
        f"trimtab runs show first --agent {name}",
    ]
    started = Started([str(folder / file) for file in texts], commands)
    head = terminal.text(f"Wrote {', '.join(started.files)}.")
    finish(
        started, lambda _: terminal.sections(head, ("Next", Group(*map(terminal.text, commands))))
    )


@command(app)
def schema() -> None:
    """Print the agent file's JSON Schema, for an editor."""
    sys.stdout.write(agent_file_schema())


def _starter(name: str) -> str:
    return files("trimtab.cli").joinpath("starter", name).read_text(encoding="utf-8")
