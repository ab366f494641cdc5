"""The `duration` verifier: how long a successful run took."""

from trimtab.plugins import Graded, Observation
from trimtab.schemas.verifiers import DurationVerifier
from trimtab.verifiers.errors import VerifierError
from trimtab.verifiers.protocol import VerifierType


class Duration(VerifierType[DurationVerifier]):
    needs_success = True

    def score(self, name: str, verifier: DurationVerifier, seen: Observation) -> Graded | None:
        run = seen.run
        if run.ended_at is None:
            return None
        if run.ended_at < run.started_at:
            raise VerifierError("the run ends before it starts")
        return Graded(min((run.ended_at - run.started_at).total_seconds(), verifier.bounds[1]))
