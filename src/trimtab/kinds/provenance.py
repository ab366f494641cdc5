"""The runs that a version's content was copied from: those of a routing's or prompt's examples."""

from collections.abc import Container
from typing import Any

import msgspec
from msgspec import structs

from trimtab.content import worked_examples
from trimtab.schemas.hashing import digest
from trimtab.schemas.routing import Route, Routing


def runs_in(content: Any) -> set[str]:
    """Empty for content of any other kind, and for a rejected candidate's that was not stored."""
    if _is_prompt(content):
        return worked_examples.runs_in(content)
    return {example.run for route in _routes(content) for example in route.examples if example.run}


def without(content: Any, runs: Container[str]) -> Any:
    """A routing or a prompt, less the examples from these runs."""
    if _is_prompt(content):
        return worked_examples.without(content, runs)
    routes = {
        name: structs.replace(route, examples=tuple(e for e in route.examples if e.run not in runs))
        for name, route in msgspec.convert(content, Routing).routes.items()
    }
    return msgspec.json.decode(msgspec.json.encode(Routing(routes=routes)))


def as_filed(content: Any, *filed: Any) -> Any:
    """The content as an agent file stands for it: with no example from a run new to `filed`."""
    unfiled = runs_in(content).difference(*map(runs_in, filed))
    return without(content, unfiled) if unfiled else content


def stands_for(filed: Any, content: Any, *earlier: Any) -> bool:
    """Whether a file's content is this one, but for examples from runs that it never held."""
    if runs_in(content) and (_is_prompt(filed) or _routes(filed)):
        filed, content = without(filed, ()), without(as_filed(content, filed, *earlier), ())
    return digest(filed) == digest(content)


def _is_prompt(content: Any) -> bool:
    return isinstance(content, str | list | tuple)


def _routes(content: Any) -> list[Route]:
    try:
        return list(msgspec.convert(content, Routing).routes.values())
    except msgspec.ValidationError:
        return []
