"""The `tokens` verifier: how many tokens the run used."""

from trimtab.plugins import Graded, Observation
from trimtab.schemas.verifiers import TokensVerifier
from trimtab.verifiers.protocol import VerifierType


class Tokens(VerifierType[TokensVerifier]):
    def score(self, name: str, verifier: TokensVerifier, seen: Observation) -> Graded | None:
        usage = seen.run.usage
        if usage is None:
            return None
        return Graded(float(min(usage.input_tokens + usage.output_tokens, verifier.cap)))
