"""Commands on an agent's definition."""

import importlib
import sys
from pathlib import Path
from typing import Annotated

import typer
from msgspec import Struct
from rich.console import Group, RenderableType

from trimtab import agentfile
from trimtab.agentfile.cautions import cautions
from trimtab.cli import arguments, layout, session, terminal
from trimtab.cli.instances import render_instances
from trimtab.cli.promotions import conclude
from trimtab.cli.session import command, finish
from trimtab.content.problems import Problem, did_you_mean
from trimtab.datasets import DataError, read_cases
from trimtab.kinds.guards import guard
from trimtab.operations.catalog import agents
from trimtab.operations.reports.views import AgentView
from trimtab.schemas.cases import Case
from trimtab.schemas.definition import Definition
from trimtab.schemas.runs import version_key

app = typer.Typer()

Source = Annotated[
    str, typer.Argument(metavar="FILE", help="An agent file, or module:name of an Agent in Python.")
]


class Checked(Struct, omit_defaults=True):
    ok: bool
    problems: list[Problem]
    warnings: list[Problem] = []


@command(app)
async def apply(source: Source) -> None:
    """Register or update an agent. An edited strategy becomes a proposal."""
    definition, cases = _read(source)
    agent = definition.agent
    async with session.client() as client:
        case_set = await client.call(agents.add_cases, agent=agent, cases=cases) if cases else None
        conclude(
            await client.call(agents.apply, agent=agent, definition=definition, case_set=case_set)
        )


@command(app)
def check(
    source: Source,
    candidate: Annotated[
        list[str] | None,
        typer.Option(metavar="STRATEGY=FILE", help="Guard this content as the next version."),
    ] = None,
) -> None:
    """Validate an agent file, and guard candidates against it. Needs no stack."""
    candidates = arguments.pairs(candidate, "--candidate")
    warnings: list[Problem] = []
    try:
        definition, _ = _read(source)
        warnings += cautions(definition)
        problems = [p for name, file in candidates for p in _guard(definition, name, file)]
    except agentfile.DefinitionError as error:
        problems = list(error.problems)
    except DataError as error:
        problems = [Problem("cases", str(error))]
    finish(Checked(not problems, problems, warnings), _render_check, ok=not problems)


@command(app)
async def learn(agent: arguments.Agent, strategy: arguments.Strategy = None) -> None:
    """Call an agent's learners now, if it has new scored runs."""
    conclude(await session.call(agents.learn, agent=agent, strategy=strategy))


async def status(agent: str) -> None:
    finish(await session.call(agents.show_agent, agent=agent), _render_status)


def _read(source: str) -> tuple[Definition, list[Case]]:
    path = Path(source)
    if ":" in source and not path.exists():
        definition, folder = _imported(source), Path()
    else:
        definition, folder = agentfile.load(path), path.parent
    cases = definition.evaluation.cases
    return definition, read_cases(folder / cases) if cases else []


def _imported(source: str) -> Definition:
    module, _, name = source.partition(":")
    sys.path.insert(0, "")
    try:
        definition: Definition = getattr(importlib.import_module(module), name).definition
    except (ImportError, AttributeError, TypeError) as error:
        message = f"{source} is neither a file nor an Agent that can be imported: {error}"
        raise agentfile.DefinitionError([Problem("unreadable", message)]) from None
    return definition


def _guard(definition: Definition, name: str, file: str) -> list[Problem]:
    declared = definition.strategies.get(name)
    if declared is None:
        advice = did_you_mean(name, definition.strategies)
        return [Problem("strategy_unknown", f'The agent has no strategy "{name}".{advice}')]
    messages = isinstance(declared.content, list)
    content = agentfile.read_content(file, declared.kind, messages=messages)
    problems = guard(definition, name, declared.content, content)
    return [Problem(problem.code, f"{file}: {problem.message}") for problem in problems]


def _render_check(checked: Checked) -> RenderableType:
    lines = [terminal.text(problem.message, "red") for problem in checked.problems]
    warnings = (terminal.text(f"Warning: {each.message}", "yellow") for each in checked.warnings)
    return Group(*(lines or [terminal.text("No problems.", "green")]), *warnings)


def _render_status(view: AgentView) -> RenderableType:
    head = terminal.facts(
        ("agent", view.agent),
        ("revision", view.revision),
        ("objective", view.objective),
        ("frozen", "yes" if view.frozen else None),
    )
    strategies = terminal.table(
        ("strategy", "kind", "active", "approval", "learner", "last lesson"),
        (
            (
                version_key(s.strategy, s.tenant),
                s.kind,
                s.active,
                s.approval,
                s.learner,
                s.last_lesson and s.last_lesson.outcome,
            )
            for s in view.strategies
        ),
    )
    unsettled = [proposal for strategy in view.strategies for proposal in strategy.proposals]
    return terminal.sections(
        head,
        ("Strategies", strategies),
        ("Instances", render_instances(view.instances)),
        ("Proposals", layout.proposals(unsettled)),
    )
