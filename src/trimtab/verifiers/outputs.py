"""Reads a run's output for a verifier."""

from typing import Any

from trimtab.schemas.runs import Run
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
