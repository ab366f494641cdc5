"""The `failures` command: where an agent goes wrong."""

from collections.abc import Sequence

import typer
from rich.console import RenderableType

from trimtab.cli import arguments, session, terminal
from trimtab.cli.session import command, finish
from trimtab.operations.catalog import agents
from trimtab.operations.reports.views import GroupChange
from trimtab.schemas.failures import FailureGroup, Incidence

app = typer.Typer()

_STYLES = {"rising": "red", "falling": "green"}
_OUTCOMES = {"falling": "shrank", "rising": "grew", "steady": "no clear change"}


@command(app)
async def failures(
    agent: arguments.Agent, strategy: arguments.Strategy = None, tenant: arguments.Tenant = ""
) -> None:
    """List the groups of failed runs that an agent's analyst has found, the largest first."""
    found = await session.call(agents.list_failures, agent=agent, strategy=strategy, tenant=tenant)
    finish(found, render)


def render(groups: Sequence[FailureGroup]) -> RenderableType:
    return terminal.table(
        ("id", "runs", "trend", "what goes wrong", "latest example"),
        (
            (
                group.id,
                _share(Incidence(group.count, group.runs)),
                terminal.text(group.trend, _STYLES.get(group.trend, "dim")),
                group.description,
                "".join(group.examples[:1]),
            )
            for group in groups
        ),
        "No failed run has been scored yet.",
    )


def render_changes(changes: Sequence[GroupChange]) -> RenderableType | None:
    rows = [
        (
            change.group,
            _share(change.before),
            _share(change.after),
            terminal.text(_OUTCOMES[change.trend], _STYLES.get(change.trend, "dim"))
            if change.trend
            else "not counted yet",
            change.description,
        )
        for change in changes
    ]
    columns = "id", "parent", "this version", "outcome", "what goes wrong"
    return terminal.table(columns, rows) if rows else None


def _share(incidence: Incidence | None) -> str:
    return f"{incidence.count:,} of {incidence.runs:,}" if incidence else ""
