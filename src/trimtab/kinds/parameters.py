"""The `policy` and `detector` kinds: named settings, typed by the agent file's values."""

import math
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, TypeGuard

from trimtab.content.problems import Problem, did_you_mean
from trimtab.content.values import leaves
from trimtab.kinds.protocol import StrategyKind
from trimtab.schemas.definition import Strategy


class ParametersKind(StrategyKind):
    def check(self, content: Any, declared: Strategy) -> Iterator[Problem]:
        if not isinstance(content, dict):
            yield Problem(
                "invalid", f"is a {declared.kind}, so its content must be named settings."
            )
        elif any(isinstance(leaf, float) and not math.isfinite(leaf) for leaf in leaves(content)):
            yield Problem("invalid", "contains a number that is not finite.")
        elif isinstance(declared.content, dict):
            yield from _check_types(content, declared.content)

    def parse(self, content: Any) -> Mapping[str, Any]:
        """The settings, read-only at every depth, since all runs in a process share them."""
        frozen: Mapping[str, Any] = _frozen(content)
        return frozen

    def check_change(self, parent: Any, content: Any, declared: Strategy) -> Iterator[Problem]:
        filed: Any = declared.content
        for name in content:
            if name not in filed:
                advice = did_you_mean(name, filed)
                yield Problem(
                    "setting_unknown", f'sets "{name}", which the agent file lacks.{advice}'
                )

    def shape(self, content: Any) -> list[str]:
        return sorted(content)

    def weight(self, content: Any) -> int:
        return len(content) + sum(len(v.split()) for v in content.values() if isinstance(v, str))


def _check_types(content: dict[str, Any], declared: dict[str, Any]) -> Iterator[Problem]:
    for name, value in declared.items():
        if name not in content:
            yield Problem("setting_dropped", f'lacks "{name}", which the agent file has.')
        elif value is not None and _type(content[name]) != _type(value):
            found = _type(content[name])
            yield Problem("invalid", f'has {found} for "{name}", which must be {_type(value)}.')


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return MappingProxyType({key: _frozen(item) for key, item in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _type(value: Any) -> str:
    match value:
        case bool():
            return "true or false"
        case int() | float():
            return "a number"
        case str():
            return "text"
        case list() | tuple():
            return "a list"
        case dict():
            return "a mapping"
    return "nothing"
