"""Says what went wrong with a request, in the same words to a program and to a person."""

import logging
from http import HTTPStatus

from aiohttp import web
from aiokafka.errors import KafkaError
from sqlalchemy.exc import DBAPIError

from trimtab import errors
from trimtab.ledger.engine import is_transient
from trimtab.operations.reports.views import Answer, ProblemDetails

log = logging.getLogger(__name__)

_EXPLAINED: dict[type[errors.OperationError], tuple[int, str]] = {
    errors.UnknownError: (401, "unauthenticated"),
    errors.ForbiddenError: (403, "forbidden"),
    errors.NotFoundError: (404, "not_found"),
    errors.KeyReusedError: (422, "key_reused"),
    errors.UnavailableError: (503, "unavailable"),
    errors.PendingError: (504, "pending"),
}


def explain(error: Exception) -> ProblemDetails:
    """The status and the message for an error.

    Only an error that was written for people is quoted. Any other goes to the log.
    """
    if isinstance(error, errors.OperationError):
        return _problem(*_EXPLAINED.get(type(error), (400, "invalid")), str(error))
    if isinstance(error, web.HTTPClientError):
        code = "not_found" if error.status == 404 else "invalid"
        return _problem(error.status, code, f"{error.reason}.")
    if isinstance(error, KafkaError) or is_transient(error):
        log.warning("A request failed: %s", error)
        return _problem(503, "unavailable", "The ledger or Kafka cannot be reached. Try again.")
    if isinstance(error, DBAPIError):
        return _problem(400, "invalid", "The request contains a value that the ledger cannot take.")
    log.error("A request failed", exc_info=error)
    return _problem(500, "internal", "The console has failed. Its log has the cause.")


def refusal(answer: Answer) -> ProblemDetails:
    return _problem(409, "refused", answer.objection, answer)


def _problem(status: int, code: str, detail: str, answer: Answer | None = None) -> ProblemDetails:
    title = HTTPStatus(status).phrase
    return ProblemDetails(title=title, status=status, code=code, detail=detail, answer=answer)
