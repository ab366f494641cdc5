import re

import typer

from tests.support.commands import trimtab
from trimtab.cli.app import app


def test_help_lists_every_command_once_under_its_task():
    shown = trimtab("--help").output.partition("Get started:")[2]

    listed = re.findall(r"^  (\S+)", shown, re.MULTILINE)

    assert sorted(listed) == sorted(typer.main.get_command(app).commands), "See cli/help.py."
    assert re.search(r"\nReview and release:\n(  .*\n)*  rollback +Serve an earlier", shown)
