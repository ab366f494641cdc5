"""The `status` verifier: whether the run succeeded."""

from trimtab.plugins import Graded, Observation
from trimtab.schemas.verifiers import StatusVerifier
from trimtab.verifiers.protocol import VerifierType


class Status(VerifierType[StatusVerifier]):
    def score(self, name: str, verifier: StatusVerifier, seen: Observation) -> Graded | None:
        return Graded(float(seen.run.status == "succeeded"))
