"""How a verifier fails."""


class VerifierError(ValueError):
    """A verifier could not give a score. That is neither a missing score nor a low one."""
