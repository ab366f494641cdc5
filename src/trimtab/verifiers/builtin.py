"""The built-in verifiers. Each is a pure function of what is known about a run."""

import math
from numbers import Real
from statistics import fmean

from trimtab.bus.scrub import scrub_text
from trimtab.content.values import same_answer
from trimtab.plugins import Graded, Observation
from trimtab.schemas.scores import Result
from trimtab.schemas.verifiers import (
    DurationVerifier,
    ExactMatchVerifier,
    FalsePositiveRateVerifier,
    FeedbackVerifier,
    InterventionsVerifier,
    JsonSchemaVerifier,
    JudgeVerifier,
    PatternVerifier,
    PrecisionVerifier,
    PythonVerifier,
    RecallVerifier,
    StatusVerifier,
    TestsVerifier,
    TokensVerifier,
    Verifier,
)
from trimtab.verifiers import interventions, outputs
from trimtab.verifiers.errors import VerifierError

SlowVerifier = PythonVerifier | JudgeVerifier

_TEXT_LENGTH = 2000


def is_slow(verifier: Verifier) -> bool:
    """Whether the verifier runs in a lane of its own, outside the consumer's transaction."""
    return isinstance(verifier, SlowVerifier)


def verify(name: str, verifier: Verifier, seen: Observation) -> Graded | None:
    """A built-in verifier's score, or None if there is nothing to score yet."""
    run = seen.run
    match verifier:
        case StatusVerifier():
            return Graded(float(run.status == "succeeded"))
        case DurationVerifier():
            if run.ended_at is None or run.status != "succeeded":
                return None
            if run.ended_at < run.started_at:
                raise VerifierError("the run ends before it starts")
            return Graded(min((run.ended_at - run.started_at).total_seconds(), verifier.bounds[1]))
        case FeedbackVerifier():
            return _feedback(verifier.feedback or name, verifier, seen)
        case ExactMatchVerifier():
            return _exact_match(verifier, seen)
        case TokensVerifier():
            if run.usage is None:
                return None
            return Graded(
                float(min(run.usage.input_tokens + run.usage.output_tokens, verifier.cap))
            )
        case TestsVerifier():
            return outputs.tests(name, verifier, seen)
    return _of_output(verifier, seen) if run.status == "succeeded" else None


def _of_output(verifier: Verifier, seen: Observation) -> Graded | None:
    match verifier:
        case PatternVerifier():
            return outputs.pattern(verifier, seen.run)
        case JsonSchemaVerifier():
            return outputs.json_schema(verifier, seen.run)
        case InterventionsVerifier():
            return Graded(float(min(interventions.count(seen.run, verifier.field), verifier.cap)))
        case PrecisionVerifier():
            return interventions.precision(verifier, seen)
        case FalsePositiveRateVerifier():
            return interventions.false_positive_rate(verifier, seen)
        case RecallVerifier():
            return interventions.recall(verifier, seen)
    raise TypeError(f"{type(verifier).__name__} is not built in")


def checked(value: object, verifier: Verifier) -> float:
    """The value as a score. Raises VerifierError unless it is a number within the range."""
    low, high = verifier.bounds
    if not isinstance(value, Real) or not (isinstance(value, int) or math.isfinite(value)):
        raise VerifierError(f"{_show(value)} is not a number")
    if value < low or not value <= high:
        raise VerifierError(f"{_show(value)} is outside the range {low:g} to {high:g}")
    return float(value)


def result_of(version: str, outcome: Graded | Exception | None) -> Result:
    if isinstance(outcome, Exception):
        own = isinstance(outcome, VerifierError)
        error = str(outcome) if own else f"{type(outcome).__name__}: {outcome}"
        return Result(verifier_version=version, error=_storable(error))
    if outcome is None:
        return Result(verifier_version=version)
    explanation = _storable(str(outcome.explanation)) if outcome.explanation else None
    return Result(verifier_version=version, value=outcome.value, explanation=explanation)


def _feedback(name: str, verifier: Verifier, seen: Observation) -> Graded | None:
    values, errors = [], []
    for feedback in seen.feedback:
        if feedback.name == name and feedback.value is not None:
            try:
                values.append(checked(feedback.value, verifier))
            except VerifierError as error:
                errors.append(error)
    if errors and not values:
        raise errors[0]
    return Graded(fmean(values)) if values else None


def _exact_match(verifier: ExactMatchVerifier, seen: Observation) -> Graded | None:
    feedback = seen.latest(verifier.feedback)
    of_a_case = seen.run.trial and not seen.run.replay_of
    expected = seen.expected if of_a_case else feedback and feedback.value
    if expected is None:
        return None
    if seen.run.status != "succeeded":
        return Graded(0.0, f"the run is {seen.run.status}")
    answer = outputs.answer(seen.run, verifier.field)
    if same_answer(answer, expected):
        return Graded(1.0)
    return Graded(0.0, f"expected {_show(expected)}, got {_show(answer)}")


def _show(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 200 else f"{text[:200]}…"


def _storable(text: str) -> str:
    return scrub_text(text[:_TEXT_LENGTH])
