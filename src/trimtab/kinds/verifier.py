"""The `verifier` kind: fields of one of the agent's verifiers, kept as a versioned strategy."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from trimtab.content.problems import Problem
from trimtab.schemas.definition import Definition
from trimtab.schemas.verifiers import Verifier
from trimtab.verifiers import matching

V = TypeVar("V", bound=Verifier)

# The other fields say what a score means to the gate, or which code runs: only the file sets them.
_VERSIONED = ("settings", "rubric", "model", "max_tokens", "pattern", "schema", "field")


def with_fields(verifier: V, fields: Mapping[str, Any]) -> V:
    """Raises msgspec.ValidationError unless the verifier takes these values."""
    versioned = {name: value for name, value in fields.items() if name in _VERSIONED}
    return msgspec.convert({**msgspec.to_builtins(verifier), **versioned}, type(verifier))


def check_fields(definition: Definition, strategy: str, content: Any) -> Iterator[Problem]:
    """Why the verifier that the strategy is for, if there is one, could not take this content."""
    name = definition.verifier_of(strategy)
    if name is None:
        return
    verifier = definition.verifiers[name]
    allowed = [field for field in _VERSIONED if field in verifier.__struct_fields__]
    if fixed := [field for field in content if field not in allowed]:
        choices = f"Its versions may set: {', '.join(allowed) or 'nothing'}."
        yield Problem("invalid", f'sets "{fixed[0]}" of the verifier "{name}". {choices}')
        return
    try:
        faults = [problem.message for problem in matching.check(with_fields(verifier, content))]
    except msgspec.ValidationError as error:
        faults = [f"is not valid: {error}"]
    for fault in faults:
        yield Problem("invalid", f'makes a verifier "{name}" that {fault}')


def fields_of(definition: Definition, strategy: str, content: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that a version sets. It may date from a file that had other ones."""
    declared: Any = definition.strategies[strategy].content
    fields = {name: content.get(name, value) for name, value in declared.items()}
    return dict(declared) if any(check_fields(definition, strategy, fields)) else fields


def in_force(definition: Definition, active: Mapping[str, Any]) -> Definition:
    """The definition with its strategies' `active` content, else the file's, in their verifiers.

    Services get this one, so a verifier's fingerprint changes with its strategy's version.
    """
    verifiers = dict(definition.verifiers)
    for strategy in definition.strategies:
        if name := definition.verifier_of(strategy):
            fields = fields_of(definition, strategy, active.get(strategy, {}))
            verifiers[name] = with_fields(verifiers[name], fields)
    return structs.replace(definition, verifiers=verifiers)
