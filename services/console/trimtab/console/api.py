"""The HTTP API: a route for each operation."""

import re
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from trimtab.console import arguments, export, failures, openapi
from trimtab.console.authentication import LONGEST_WAIT, Authenticator
from trimtab.operations.catalog import OPERATIONS, audit
from trimtab.operations.operation import API, Operation
from trimtab.operations.reports.views import Answer, ProblemDetails
from trimtab.service.openapi import JSON, PROBLEM

_WAIT = re.compile(r"\bwait=([0-9]{1,9})")


def routes(auth: Authenticator) -> list[web.RouteDef]:
    document = msgspec.json.encode(openapi.document(OPERATIONS))

    async def describe(request: web.Request) -> web.Response:
        await auth.caller(request)
        return web.Response(body=document, content_type=JSON)

    async def export_decisions(request: web.Request) -> web.Response:
        local, listing = auth.local(await auth.caller(request)), audit.list_decisions
        filters = listing.parse(arguments.from_query(request, listing), strict=False)
        return await export.decisions(local, filters)

    return [
        arguments.route("GET", f"{API}/openapi.json", describe),
        arguments.route("GET", API + openapi.EXPORT, export_decisions),
        *(arguments.route(op.method, API + op.path, partial(_call, auth, op)) for op in OPERATIONS),
    ]


def problem_response(problem: ProblemDetails) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(problem),
        status=problem.status,
        content_type=PROBLEM,
        headers={"www-authenticate": "Bearer"} if problem.status == 401 else {},
    )


async def _call(
    auth: Authenticator, operation: Operation[..., Any], request: web.Request
) -> web.Response:
    grant = await auth.caller(request)
    grant.require_role(operation.role)  # Before a large body is read.
    if operation.has_body:
        given = await arguments.from_body(request)
    else:
        given = arguments.from_query(request, operation)
    parsed = operation.parse(given | arguments.from_path(request), strict=operation.has_body)
    wait = _WAIT.search(request.headers.get("prefer", ""))
    key = request.headers.get("idempotency-key")
    local = auth.local(grant, key, int(wait[1]) if wait else LONGEST_WAIT)
    result = await local.call(operation, **parsed)
    if isinstance(result, Answer) and not result.ok:
        return problem_response(failures.refusal(result))
    return web.Response(body=msgspec.json.encode(result), content_type=JSON)
