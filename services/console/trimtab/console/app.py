"""The console as one ASGI application: pages, API, health and metrics."""

from collections.abc import Callable
from typing import Any

from litestar import Litestar, Response, get
from litestar.datastructures import MutableScopeHeaders
from litestar.exceptions.http_exceptions import RequestEntityTooLarge
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from trimtab.console import api, failures, pages
from trimtab.console.identity import Doorway, Request
from trimtab.console.pages import rendering
from trimtab.control.operation import API
from trimtab.schemas import limits

_HEADERS = {
    "content-security-policy": rendering.CONTENT_SECURITY_POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def build(doorway: Doorway, is_ready: Callable[[], bool]) -> ASGIApp:
    @get("/metrics")
    async def metrics() -> Response[bytes]:
        return Response(generate_latest(), headers={"content-type": CONTENT_TYPE_LATEST})

    @get("/healthz")
    async def healthz() -> str:
        return "ok\n"

    @get("/readyz")
    async def readyz() -> Response[str]:
        ready = is_ready()
        return Response("ok\n" * ready, status_code=200 if ready else 503, media_type="text/plain")

    app = Litestar(
        [metrics, healthz, readyz, *api.routes(doorway), *pages.routes(doorway)],
        exception_handlers={Exception: _failed},
        request_max_body_size=limits.REQUEST_BYTES,
        openapi_config=None,
        logging_config=None,
        debug=False,
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableScopeHeaders.from_message(message).update(_HEADERS)
            await send(message)

        # Route before decoding, since a run's id may hold a slash.
        scope["path"] = scope["raw_path"].decode("latin-1")
        await app(scope, receive, with_headers)

    return guarded


def _failed(request: Request, error: Exception) -> Response[Any]:
    if isinstance(error, RequestEntityTooLarge):
        limit = request.route_handler.resolve_request_max_body_size()
        error = RequestEntityTooLarge(f"The body is larger than the limit of {limit:,} bytes")
    problem = failures.explain(error)
    if request.scope["path"].startswith(API):
        return api.problem_response(problem)
    return pages.problem_response(request, problem)
