"""Failures that are explained to a person, with no traceback."""


class ControlError(Exception):
    """Something asked for does not exist, or could not be done. The message says what to do."""


class NotFoundError(ControlError):
    pass


class UnknownError(ControlError):
    """The request carries no valid credential."""


class ForbiddenError(ControlError):
    """It is beyond the person's role or scope."""


class PendingError(ControlError):
    """The request is queued, and its result did not come in time."""


class UnavailableError(ControlError):
    """Kafka did not take the request. It may be tried again."""


class KeyReusedError(ControlError):
    """An idempotency key came again, with another request."""
