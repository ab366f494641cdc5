"""Commands on drift: a fall in scores with no change of version."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Group, RenderableType

from trimtab.cli import arguments, layout, promotions, session, terminal
from trimtab.cli.session import command, finish
from trimtab.datasets import read_score_streams
from trimtab.evidence import drift_replay
from trimtab.operations.catalog import audit
from trimtab.operations.operation import collect
from trimtab.schemas.proposals import Drift

app = typer.Typer()
drift_app = typer.Typer(help="Read, accept and replay drift.", no_args_is_help=True)
app.add_typer(drift_app, name="drift")


@command(drift_app, "list")
async def list_drifts(agent: arguments.AnyAgent = None, limit: arguments.Limit = 20) -> None:
    """List drifts, newest first, each with what accounts for it."""
    async with session.client() as client:
        found = await collect(client, audit.list_drifts, limit, agent=agent)
    finish(found, lambda _: Group(*map(_render, found)) if found else "No drift.")


@command(drift_app)
async def accept(
    drift: Annotated[str, typer.Argument(help="The drift's id, or the start of it.")],
    reason: arguments.Reason = "",
) -> None:
    """End a drift, and learn a new baseline from the runs to come."""
    promotions.conclude(await session.call(audit.accept_drift, drift=drift, reason=reason))


@command(drift_app)
def replay(
    file: Annotated[Path, typer.Argument(help="stream,time,score[,segment], in time order.")],
    better: arguments.Better = "higher",
    low: arguments.Low = None,
    high: arguments.High = None,
) -> None:
    """Run the drift detector over recorded scores, and list its alarms. Needs no stack."""
    rows = read_score_streams(file)
    try:
        falls = drift_replay.replay(rows, better=better, low=low, high=high)
    except ValueError as error:
        session.fail(f"{file}: {error} The options for that are --low, --high and --better.")
    for fall in falls:
        if fall.mix:
            note = f"{fall.stream}: no alarm after {fall.runs:,} runs, since the mix has shifted"
            terminal.err.print(terminal.text(f"{note}: {fall.mix}."), soft_wrap=True)
    alarms = [fall for fall in falls if not fall.mix]
    columns = "stream", "runs", "time", "onset", "before", "after"
    shown = (
        (a.stream, a.runs, a.time, a.onset, f"{a.before:.3g}", f"{a.after:.3g}") for a in alarms
    )
    finish(alarms, lambda _: terminal.table(columns, shown, empty="No drift."))


def _render(drift: Drift) -> RenderableType:
    causes = [f"{c.dimension} {c.value} ({c.share_of_fall:.0%} of the fall)" for c in drift.causes]
    if drift.mix:
        causes = [f"a shift in the mix, and no drift: {drift.mix}"]
    facts = terminal.facts(
        ("drift", drift.id[: layout.SHORT_ID]),
        ("agent", drift.agent),
        ("tenant", drift.tenant),
        ("versions", " ".join(f"{name}={number}" for name, number in drift.versions.items())),
        (drift.verifier, f"{drift.before:.3g} before, {drift.after:.3g} after"),
        ("onset", drift.onset),
        ("ended", drift.ended_at or "not yet"),
        ("accounts for it", "; ".join(causes) or "no one release, model or label"),
        ("sample runs", ", ".join(drift.sample_runs)),
    )
    return Group(facts, "")
