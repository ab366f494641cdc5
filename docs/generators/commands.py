"""Every command, under its task, from the command line's own help."""

from collections.abc import Iterator
from typing import Any

import typer

from docs.generators import fields
from trimtab.cli.app import app
from trimtab.cli.help import TASKS

_EVERYWHERE = {"--json", "--install-completion", "--show-completion"}


def _options(command: Any) -> str:
    names = (p.secondary_opts or p.opts for p in command.params if p.param_type_name == "option")
    return ", ".join(f"`{name}`" for name, *_ in names if name not in _EVERYWHERE)


def _rows(command: Any, *path: str) -> Iterator[list[str]]:
    if hasattr(command, "commands"):
        for name, inner in command.commands.items():
            yield from _rows(inner, *path, name)
        return
    arguments = (
        word if p.required else f"[{word}]"
        for p in command.params
        if p.param_type_name == "argument"
        for word in [(p.metavar or p.name).upper().removeprefix("[").removesuffix("]")]
    )
    summary = " ".join(command.help.partition("\n\n")[0].split())
    yield [f"`{' '.join([*path, *arguments])}`", f"{summary} {_options(command)}".strip()]


def render() -> str:
    root = typer.main.get_command(app)
    parts = [f"These options go before the command's name: {_options(root)}.\n"]
    for task, names in TASKS.items():
        rows = (row for name in names.split() for row in _rows(root.commands[name], name))
        parts += [f"## {task}\n", fields.table(["`trimtab`", "Purpose and options"], rows)]
    return "\n".join(parts)
