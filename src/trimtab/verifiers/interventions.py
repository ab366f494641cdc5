"""Verifiers of a detector: how often it steps in, and whether it was right to."""

from statistics import fmean

from trimtab.plugins import Graded, Observation
from trimtab.schemas.runs import Run
from trimtab.schemas.verifiers import FalsePositiveRateVerifier, PrecisionVerifier, RecallVerifier
from trimtab.verifiers.errors import VerifierError
from trimtab.verifiers.outputs import answer


def count(run: Run, field: str) -> int:
    value = answer(run, field)
    if isinstance(value, list):
        return len(value)
    if isinstance(value, int) and value >= 0:
        return int(value)
    # Reading an absent field as no intervention would let a misspelt name score perfectly.
    raise VerifierError(f'the output\'s "{field}" must be a list, a count, true or false')


def precision(verifier: PrecisionVerifier, seen: Observation) -> Graded | None:
    verdicts = _verdicts(seen, verifier.feedback) if count(seen.run, verifier.field) else []
    return Graded(fmean(verdicts)) if verdicts else None


def false_positive_rate(verifier: FalsePositiveRateVerifier, seen: Observation) -> Graded | None:
    """Only a run that needed no intervention has a score: 1 if it got one."""
    if not count(seen.run, verifier.field):
        return None if any(_verdicts(seen, verifier.missed)) else Graded(0.0)
    verdicts = _verdicts(seen, verifier.feedback)
    return Graded(1.0, "it was dismissed") if verdicts and not any(verdicts) else None


def recall(verifier: RecallVerifier, seen: Observation) -> Graded | None:
    """Only a run that needed an intervention has a score: 1 if it got one."""
    if count(seen.run, verifier.field) and any(_verdicts(seen, verifier.feedback)):
        return Graded(1.0)
    return Graded(0.0, "it was missed") if any(_verdicts(seen, verifier.missed)) else None


def _verdicts(seen: Observation, name: str) -> list[bool]:
    given = [f.value for f in seen.feedback if f.name == name and f.value is not None]
    if any(value not in (True, False) for value in given):
        raise VerifierError(f'the feedback "{name}" must be true or false')
    return [bool(value) for value in given]
