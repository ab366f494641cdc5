"""The console's web application: pages and API, with their security headers and error answers."""

from aiohttp import web
from aiohttp.typedefs import Handler

from trimtab.console import api, failures, pages
from trimtab.console.authentication import Authenticator
from trimtab.console.pages import renderer
from trimtab.operations.operation import API

_HEADERS = {
    "content-security-policy": renderer.CONTENT_SECURITY_POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_LINE_BYTES = 64 * 1024  # A proxy that signs people in may add large cookies.


def build(auth: Authenticator) -> web.Application:
    limits = {"max_line_size": _LINE_BYTES, "max_field_size": _LINE_BYTES, "auto_decompress": False}
    app = web.Application(middlewares=[_answer_failures], handler_args=limits)
    app.on_response_prepare.append(_add_headers)
    app.add_routes([*api.routes(auth), *pages.routes(auth)])
    return app


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.pop("server", None)


@web.middleware
async def _answer_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Exception as error:
        problem = failures.explain(error)
        if request.path.lstrip("/").startswith(API.lstrip("/")):
            return api.problem_response(problem)
        return pages.problem_response(request, problem)
