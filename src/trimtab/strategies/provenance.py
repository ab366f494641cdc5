"""The runs that a version's content was copied from. Only a routing's examples name any."""

from collections.abc import Container
from typing import Any

import msgspec
from msgspec import structs

from trimtab.schemas.hashing import digest
from trimtab.schemas.routing import Route, Routing


def runs_in(content: Any) -> set[str]:
    """Empty for content that is not a routing, such as a rejected candidate's."""
    return {example.run for route in _routes(content) for example in route.examples if example.run}


def without(content: Any, runs: Container[str]) -> Any:
    """A routing, less the examples from these runs."""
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
    if runs_in(content) and _routes(filed):
        filed, content = without(filed, ()), without(as_filed(content, filed, *earlier), ())
    return digest(filed) == digest(content)


def _routes(content: Any) -> list[Route]:
    try:
        return list(msgspec.convert(content, Routing).routes.values())
    except msgspec.ValidationError:
        return []
