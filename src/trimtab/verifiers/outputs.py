"""Verifiers of an output's form, and of the tests that were run on it."""

from typing import Any

import msgspec

from trimtab.content import patterns
from trimtab.plugins import Graded, Observation
from trimtab.schemas.runs import Run
from trimtab.schemas.verifiers import JsonSchemaVerifier, PatternVerifier, TestsVerifier
from trimtab.verifiers.conformance import UnusableSchemaError, first_fault
from trimtab.verifiers.errors import VerifierError


def answer(run: Run, field: str | None) -> Any:
    """The run's output, or that field of it. Raises VerifierError unless it was recorded whole."""
    if run.capture == "none":
        raise VerifierError("the output was not captured")
    if "output" in run.truncated:
        raise VerifierError("the output was cut, so it cannot be compared")
    if field is None:
        return run.output
    return run.output.get(field) if isinstance(run.output, dict) else None


def pattern(verifier: PatternVerifier, run: Run) -> Graded:
    value = answer(run, verifier.field)
    text = value if isinstance(value, str) else "" if value is None else _json(value)
    found = patterns.found(verifier.pattern, text)
    if found != verifier.forbidden:
        return Graded(1.0)
    return Graded(0.0, f"the pattern is {'in' if found else 'not in'} the output")


def json_schema(verifier: JsonSchemaVerifier, run: Run) -> Graded:
    """A model's JSON comes as text, so text is parsed unless the schema asks for text."""
    value = answer(run, verifier.field)
    try:
        if isinstance(value, str) and verifier.schema.get("type") != "string":
            value = msgspec.json.decode(value)
    except msgspec.DecodeError:
        return Graded(0.0, "the output is not JSON")
    except RecursionError:
        raise VerifierError("the output is nested too deeply to be read") from None
    try:
        fault = first_fault(verifier.schema, value)
    except UnusableSchemaError as error:
        raise VerifierError(str(error)) from error
    return Graded(0.0, fault) if fault else Graded(1.0)


def tests(name: str, verifier: TestsVerifier, seen: Observation) -> Graded | None:
    if verifier.field is not None:
        report = answer(seen.run, verifier.field)
    else:
        feedback = seen.latest(verifier.feedback or name)
        report = feedback.value if feedback else None
    match report:
        case None | {"passed": 0, "failed": 0}:
            return None
        case bool():
            return Graded(float(report))
        case {"passed": int(passed), "failed": int(failed)} if min(passed, failed) >= 0:
            share = passed / (passed + failed) if verifier.partial else float(failed == 0)
            return Graded(share, f"{passed:,} passed, {failed:,} failed")
    raise VerifierError('a test report is true, false or {"passed": COUNT, "failed": COUNT}')


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
