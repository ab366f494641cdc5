"""The `demo` command, and its live display."""

import time
from pathlib import Path
from typing import Annotated

import typer
from msgspec import structs
from rich.console import Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Table

from trimtab.cli import arguments, failures, layout, session, sign_in, terminal
from trimtab.cli.session import command, finish
from trimtab.demo.report import ModelReport, Progress, Report, VersionScore
from trimtab.schemas.decisions import Decision

app = typer.Typer()

_LINE_SECONDS = 60
_RUNS_TO_ESTIMATE = 10


@command(app)
def demo(
    llm: Annotated[
        bool, typer.Option("--llm", help="Improve a prompt, with a real language model.")
    ] = False,
    data: Annotated[
        Path | None, typer.Option(help="Labelled tickets, as CSV or JSON Lines.")
    ] = None,
    holdout: Annotated[
        Path | None, typer.Option(help="Used only for the first and last accuracy.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Shuffles the tickets, and draws the queues.")] = 0,
    keep: Annotated[
        bool, typer.Option("--keep", help="Use your local stack, and leave it up.")
    ] = False,
    text_column: arguments.TextColumn = None,
    label_column: arguments.LabelColumn = None,
) -> None:
    """Watch a ticket router improve itself, through the gate, with no restart."""
    from trimtab.demo import (
        lifecycle,
        tickets,  # These need the `demo` extra.
    )

    session.stop_on_sigterm()
    split = tickets.load(data, holdout, seed=seed, text=text_column, label=label_column)
    report: Report
    with Live(console=terminal.err, transient=True) as live:
        if llm:
            report = lifecycle.prompt(session.settings(), split, _Terminal(live), seed, keep=keep)
        else:
            report = lifecycle.routing(session.settings(), split, _Terminal(live), keep=keep)
    link = sign_in.link(session.settings()) if keep else None
    finish(structs.asdict(report) | {"sign_in": link}, lambda _: _render_report(report, link))


class _Terminal:
    """The demo's display: a log above a live panel. Off a terminal, a line a minute."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._began: float | None = None
        self._printed = time.monotonic()

    def say(self, message: str) -> None:
        terminal.err.print(terminal.text(message, "bold"))

    def decided(self, decision: Decision) -> None:
        terminal.err.print(Padding(layout.decision_line(decision), (0, 0, 0, 2), expand=False))

    def update(self, progress: Progress) -> None:
        now = time.monotonic()
        self._began = self._began or now
        counter = f"{progress.done:,} of {progress.planned:,} runs"
        if _RUNS_TO_ESTIMATE <= progress.done < progress.planned:
            seconds = (now - self._began) * (progress.planned / progress.done - 1)
            counter += f", about {max(1, round(seconds / 60))} min left"
        bar = Table.grid(padding=(0, 2))
        bar.add_row(ProgressBar(progress.planned, progress.done, width=40), counter)
        self._live.update(Group("", _accuracies(progress.versions), bar))
        if not terminal.err.is_terminal and now - self._printed >= _LINE_SECONDS:
            self._printed = now
            terminal.progress(counter)


def _accuracies(versions: list[VersionScore]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    for score in versions:
        bar = ProgressBar(1, score.accuracy, width=30, complete_style="green")
        grid.add_row(
            f"version {score.version}", bar, f"{score.accuracy:.1%} of {score.runs:,} live runs"
        )
    return grid


def _of_the_model(report: Report) -> list[tuple[str, str]]:
    if not isinstance(report, ModelReport):
        return []
    return [("model", report.model), ("tokens spent", f"{report.tokens:,}")]


def _what_was_learned(report: Report) -> list[tuple[str, RenderableType | None]]:
    if not isinstance(report, ModelReport):
        return []
    return [
        ("Failure groups", failures.render(report.failures)),
        ("The prompt", layout.diff(report.why.diff)),
        ("Evidence", layout.evidence(report.why.evidence)),
    ]


def _render_report(report: Report, link: str | None) -> RenderableType:
    summary = terminal.facts(
        ("holdout accuracy", f"{report.baseline_accuracy:.1%} → {report.final_accuracy:.1%}"),
        ("live runs", f"{report.runs:,}"),
        ("gated promotions", str(report.promotions)),
        ("automatic rollbacks", str(report.rollbacks)),
        *_of_the_model(report),
    )
    hints = [
        f"trimtab why {report.agent}",
        f"trimtab decisions list {report.agent}",
        f'trimtab run {report.agent} "I was charged twice this month"',
        f"trimtab rollback {report.agent}",
        "trimtab down",
    ]
    next_steps = Group(*hints) if link else "trimtab demo --keep   # leaves the stack up to explore"
    return terminal.sections(
        Group("", summary),
        *_what_was_learned(report),
        ("Accuracy by version", _accuracies(report.versions)),
        sign_in.section(link),
        ("Try next", next_steps),
    )
