"""Compares a version with the agent file, which leaves out the examples learned from runs."""

from typing import Any

from trimtab.kinds.protocol import StrategyKind
from trimtab.schemas.hashing import digest


def as_filed(kind: StrategyKind, content: Any, *filed: Any) -> Any:
    """The content less the examples from runs that none of the `filed` contents has."""
    unfiled = kind.runs_in(content).difference(*map(kind.runs_in, filed))
    return kind.without(content, unfiled) if unfiled else content


def stands_for(kind: StrategyKind, filed: Any, content: Any, *earlier: Any) -> bool:
    """Whether a file's content equals `content`, but for examples from runs that it never had."""
    if kind.runs_in(content):
        content = as_filed(kind, content, filed, *earlier)
        # Removing nothing writes both in one form, with their defaults left out.
        filed, content = kind.without(filed, ()), kind.without(content, ())
    return digest(filed) == digest(content)
