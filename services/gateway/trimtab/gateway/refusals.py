"""The gateway's HTTP errors."""

from http import HTTPStatus


class RefusedError(Exception):
    """A request is refused. The message tells the sender what was wrong, and what to do."""

    def __init__(self, status: HTTPStatus, message: str, *, retry_seconds: int = 1) -> None:
        super().__init__(message)
        self.status = status
        self._retry_seconds = retry_seconds

    @property
    def headers(self) -> dict[str, str]:
        if self.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            return {"Retry-After": str(self._retry_seconds)}
        return {"WWW-Authenticate": "Bearer"} if self.status == HTTPStatus.UNAUTHORIZED else {}


def invalid(message: str) -> RefusedError:
    return RefusedError(HTTPStatus.BAD_REQUEST, message)


def too_large(message: str) -> RefusedError:
    return RefusedError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


def unsupported(message: str) -> RefusedError:
    return RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)


def unavailable(message: str) -> RefusedError:
    return RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, message)
