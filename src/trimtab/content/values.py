"""Walks and compares JSON values."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from trimtab.schemas.hashing import digest


def leaves(value: Any) -> Iterator[Any]:
    """Every scalar, in order."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def texts(value: Any) -> list[str]:
    """Every string among the scalars, in order. Keys are left out."""
    return [leaf for leaf in leaves(value) if isinstance(leaf, str)]


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """The value with `change` applied to each string in it, but not to its keys."""
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def squeeze(text: str) -> str:
    """The text with every run of white space as one space."""
    return " ".join(text.split())


def squeezed(value: Any) -> Any:
    """The value with all its text squeezed: equal for values that differ only in spacing."""
    return map_texts(value, squeeze)


def same_answer(answer: Any, expected: Any) -> bool:
    """Whether two answers are equal, outer white space aside. A CSV's "42" also equals 42."""
    if isinstance(answer, str) and isinstance(expected, str):
        return answer.strip() == expected.strip()
    try:
        pair = [msgspec.json.decode(v) if isinstance(v, str) else v for v in (answer, expected)]
    except (msgspec.DecodeError, RecursionError):
        return False
    return bool(pair[0] == pair[1])


def gist(value: Any) -> str:
    """A hash that is the same for values that differ only in spacing."""
    return digest(squeezed(value))
