"""Checks a user's JSON Schema itself, before any value is validated by it."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from trimtab.content import patterns
from trimtab.content.problems import Problem

_HOLD_DATA = {"const", "default", "enum", "examples"}
_HOLD_NAMES = {"$defs", "definitions", "dependentSchemas", "properties"}


def check_schema(schema: dict[str, Any]) -> Iterator[Problem]:
    """Why the schema is malformed, or unsafe to apply."""
    yield from _well_formed(schema)
    yield from _keywords(without_dialect(schema))


def without_dialect(schema: dict[str, Any]) -> dict[str, Any]:
    """Drops `$schema`, so that every schema is read as draft 2020-12 and matched by RE2."""
    return {keyword: value for keyword, value in schema.items() if keyword != "$schema"}


def _well_formed(schema: dict[str, Any]) -> Iterator[Problem]:
    if not find_spec("jsonschema"):  # Not in the base install. `apply` will check it.
        return
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError

    try:
        # With no formats, since that of a pattern would be judged by Python's `re`.
        Draft202012Validator.check_schema(schema, format_checker=FormatChecker(formats=()))
    except SchemaError as error:
        message = f"has a wrong JSON Schema, at {error.json_path}: {error.message[:200]}"
        yield Problem("invalid", message, ("schema",))


def _keywords(schema: Any) -> Iterator[Problem]:
    """Refuses what would fetch from elsewhere, or match with no bound on its time."""
    if isinstance(schema, list):
        for item in schema:
            yield from _keywords(item)
    if not isinstance(schema, dict):
        return
    for keyword, value in schema.items():
        if keyword == "pattern" and isinstance(value, str):
            if fault := patterns.fault(value):
                yield Problem("invalid", f"has a pattern that {fault}", ("schema",))
        elif keyword in ("$ref", "$dynamicRef") and not str(value).startswith("#"):
            message = f'has a schema that refers to "{value}". Copy that into its `$defs`.'
            yield Problem("invalid", message, ("schema",))
        elif keyword in ("patternProperties", "$schema"):
            message = f"has a schema with `{keyword}` inside it, which is not supported."
            yield Problem("invalid", message, ("schema",))
        elif keyword in _HOLD_NAMES and isinstance(value, dict):
            yield from _keywords(list(value.values()))
        elif keyword not in _HOLD_DATA:
            yield from _keywords(value)
