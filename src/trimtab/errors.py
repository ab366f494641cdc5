"""Failures that are explained to a person, with no traceback."""


class OperationError(Exception):
    """Something asked for does not exist, or could not be done. The message says what to do."""


class NotFoundError(OperationError):
    pass


class UnknownError(OperationError):
    """The caller is unknown: the request carries no valid credential."""


class ForbiddenError(OperationError):
    """The request is beyond the caller's role or scope."""


class PendingError(OperationError):
    """The request is queued, and its result did not come in time."""


class UnavailableError(OperationError):
    """Kafka did not take the request. It may be tried again."""


class KeyReusedError(OperationError):
    """An idempotency key came again, with another request."""
