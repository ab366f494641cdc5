"""The `routing` kind: named routes, each with a description and examples."""

from collections.abc import Iterator
from typing import Any

import msgspec

from trimtab.content.problems import Problem
from trimtab.schemas.definition import Strategy
from trimtab.schemas.routing import Routing


def check(content: Any, declared: Strategy) -> Iterator[Problem]:
    try:
        routing = parse(content)
    except msgspec.ValidationError as error:
        shape = "routes: {NAME: {description: TEXT, examples: [{text: TEXT}]}}"
        yield Problem("invalid", f"is not a valid routing table ({error}). Write `{shape}`.")
        return
    from_runs = any(example.run for route in routing.routes.values() for example in route.examples)
    if from_runs and not declared.examples_from_runs:
        yield Problem(
            "examples_from_runs",
            "holds examples from runs, which needs `examples_from_runs: true`.",
        )


def check_change(parent: Any, content: Any, declared: Strategy) -> Iterator[Problem]:
    """Only the agent file says which routes exist: the agent's code has to serve each."""
    routes, known = parse(content).routes.keys(), parse(declared.content).routes.keys()
    for name in sorted(routes - known):
        yield Problem("route_unknown", f'has a route "{name}", which the agent file does not.')
    for name in sorted(known - routes):
        yield Problem("route_dropped", f'lacks the route "{name}", which the agent file has.')


def parse(content: Any) -> Routing:
    return msgspec.convert(content, Routing)


def weight(content: Any) -> int:
    return sum(1 + len(route.examples) for route in parse(content).routes.values())


def without_cited_examples(content: Any) -> Any:
    """The table less the examples that name their run, which alone may quote one."""
    return {
        name: [route.description, *(example.text for example in route.examples if not example.run)]
        for name, route in parse(content).routes.items()
    }
