"""Validates a value by a user's JSON Schema, in bounded time and without fetching anything."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from trimtab.content import patterns
from trimtab.content.schema_checks import without_dialect
from trimtab.schemas import limits
from trimtab.schemas.hashing import digest

_steps_left: ContextVar[Iterator[int]] = ContextVar("steps_left")


class UnusableSchemaError(ValueError):
    """The schema cannot tell whether the value is valid."""


def first_fault(schema: dict[str, Any], value: Any) -> str | None:
    """Where and how the value breaks the schema. May raise `UnusableSchemaError`."""
    size = len(msgspec.json.encode(value))
    _steps_left.set(iter(range(limits.SCHEMA_STEPS + limits.SCHEMA_STEPS_PER_BYTE * size)))
    # With an empty registry, no reference is ever fetched.
    validator = _Validator(without_dialect(schema), registry=Registry())
    try:
        fault = next(validator.iter_errors(value), None)
    except (Unresolvable, ArithmeticError, RecursionError) as error:
        raise UnusableSchemaError(f"the schema cannot be applied: {error}") from error
    return f"{fault.json_path}: {fault.message}" if fault else None


def _counted(keyword: Callable[..., Any]) -> Callable[..., Any]:
    """Charges each use of a keyword to a budget: recursive alternatives take exponential time."""

    def apply(*arguments: Any) -> Any:
        if next(_steps_left.get(), None) is None:
            raise UnusableSchemaError(
                "the schema takes too many steps on this output. "
                "Look for an anyOf, oneOf or allOf whose branches share a recursive $ref"
            )
        return keyword(*arguments)

    return apply


def _by_re2(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not patterns.found(wanted, value):
        yield ValidationError(f"the text does not match {wanted!r}")


def _by_hash(validator: Any, wanted: bool, value: Any, schema: Any) -> Iterator[ValidationError]:
    if wanted and isinstance(value, list):
        items = _whole_numbers_alike.decode(msgspec.json.encode(value))
        if len(set(map(digest, items))) < len(items):
            yield ValidationError("the items are not unique")


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_whole_numbers_alike = msgspec.json.Decoder(float_hook=_number)
# The library's own versions of these two take more than linear time, on text that a model wrote.
_KEYWORDS = {**Draft202012Validator.VALIDATORS, "pattern": _by_re2, "uniqueItems": _by_hash}
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {name: _counted(keyword) for name, keyword in _KEYWORDS.items()}
)
