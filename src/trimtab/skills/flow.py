"""Data flow: where in an earlier result an argument's value came from."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec import Struct

from trimtab.schemas.skills import Binding
from trimtab.skills.episodes import Call
from trimtab.skills.values import MAX_ITEMS, UnboundError, is_field, resolve, same

_DEPTH = 5
_PLACES = 500
_FLAGS = 4
_FLAG_KEY = re.compile(r"(status|state|type|kind|tier|category|priority|level)$", re.IGNORECASE)
_FLAG_VALUE = re.compile(r"[A-Za-z][A-Za-z_-]{0,23}")


class Source:
    """A value that arguments may be taken from. `label` is the key that it was found under."""

    def __init__(self, value: Any, label: str = "") -> None:
        self.value = value
        self._label = label

    @cached_property
    def _places(self) -> list[tuple[Binding, str, Any]]:
        return list(islice(_walk(self.value, (), self._label), _PLACES))

    @cached_property
    def lists(self) -> list[tuple[Binding, list["Source"]]]:
        return [
            (path, [Source(item, key) for item in value])
            for path, key, value in self._places
            if isinstance(value, list) and 0 < len(value) <= MAX_ITEMS
        ]

    def locate(self, name: str, value: Any) -> Binding | None:
        """The likeliest path to the value of the argument `name`."""
        found = [
            (key != name, not related(name, key), len(path), str(path), path)
            for path, key, candidate in self._places
            if same(candidate, value) and (distinctive(value) or related(name, key))
        ]
        return min(found)[-1] if found else None

    def flags(self) -> list[tuple[str, str | bool]]:
        """The fields that a decision could turn on: booleans, and labels such as a status."""
        fields = self.value.items() if isinstance(self.value, dict) else ()
        return sorted(
            (key, value)
            for key, value in fields
            if is_field(key) and (isinstance(value, bool) or _is_label(key, value))
        )[:_FLAGS]


class Loop(Struct, frozen=True):
    """Calls over a list: `fields` binds arguments within an item, and `items` were called."""

    path: Binding
    fields: dict[str, Binding]
    items: list[Any]
    length: int


def find_loop(source: Source, calls: Sequence[Call], names: Sequence[str]) -> Loop | None:
    """The longest start of `calls` whose arguments, of `names`, come from one list's items."""
    best: Loop | None = None
    for path, items in source.lists:
        fields = max((_fields(item, calls[0], names) for item in items), key=len)
        if not fields:
            continue
        fixed = {name: value for name, value in calls[0].arguments.items() if name not in fields}
        left, called = [item.value for item in items], []
        for call in calls:
            index = next((i for i, x in enumerate(left) if _gives(x, fields, fixed, call)), None)
            if index is None:
                break
            called.append(left.pop(index))
        if len(called) > (len(best.items) if best else 0):
            best = Loop(path, fields, called, len(items))
    return best


def distinctive(value: Any) -> bool:
    """Whether meeting this value twice is unlikely to be a coincidence."""
    if isinstance(value, str):
        return len(value) >= 2
    if isinstance(value, int | float):
        return abs(value) >= 1000 or value % 1 != 0
    return bool(value)


def related(name: str, key: str) -> bool:
    """Whether an argument and a key are named alike, as `order_id` is to `id` and `orders`."""
    name, key = name.lower(), key.lower().removesuffix("s")
    return bool(key) and (name.startswith(key) or name.endswith(key) or name in key)


def _walk(value: Any, path: Binding, key: str) -> Iterator[tuple[Binding, str, Any]]:
    """The paths into a value that another run would share: schema keys, a list's first item."""
    yield path, key, value
    if len(path) < _DEPTH and isinstance(value, dict):
        for field in filter(is_field, value):
            yield from _walk(value[field], (*path, field), field)
    elif len(path) < _DEPTH and isinstance(value, list) and value:
        yield from _walk(value[0], (*path, 0), key)


def _is_label(key: str, value: Any) -> bool:
    return bool(isinstance(value, str) and _FLAG_KEY.search(key) and _FLAG_VALUE.fullmatch(value))


def _fields(item: Source, call: Call, names: Sequence[str]) -> dict[str, Binding]:
    paths = {name: item.locate(name, call.arguments[name]) for name in names}
    return {name: path for name, path in paths.items() if path is not None}


def _gives(item: Any, fields: dict[str, Binding], fixed: dict[str, Any], call: Call) -> bool:
    try:
        return call.arguments == fixed | {name: resolve(p, item) for name, p in fields.items()}
    except UnboundError:
        return False
