"""The API's OpenAPI document, from the same types that check its requests."""

import inspect
from collections.abc import Sequence
from typing import Any

from trimtab.console.authentication import LONGEST_WAIT
from trimtab.operations.operation import API, Operation
from trimtab.operations.reports.views import ProblemDetails
from trimtab.service.openapi import JSON, PROBLEM, Document, Json

EXPORT = "/decisions.csv"

_COMMAND_HEADERS = {
    "Idempotency-Key": "A command or task that is sent again with the same key acts once.",
    "Prefer": f"`wait=SECONDS` limits the wait for a result, which is at most {LONGEST_WAIT} s.",
}


def document(operations: Sequence[Operation[..., Any]]) -> Json:
    types = (kind for each in operations for kind in (each.arguments, each.result))
    api = Document([ProblemDetails, *types])
    failure = api.response("Problem details.", ProblemDetails, PROBLEM)
    for each in operations:
        described = _describe(each, api.schemas.pop(each.name))
        described["responses"] = {"200": api.response("Done.", each.result), "default": failure}
        api.add(each.method, each.path, described)
    api.add("GET", EXPORT, _export(api.paths["/decisions"]["get"], failure))
    return api.render("trimtab", servers=[{"url": API}])


def _describe(operation: Operation[..., Any], arguments: Json) -> Json:
    summary, _, details = inspect.cleandoc(operation.function.__doc__ or "").partition("\n\n")
    rest = dict(arguments["properties"])
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": rest.pop(name)}
        for name in operation.in_path
    ]
    required = [name for name in arguments["required"] if name in rest]
    described: Json = {
        "operationId": operation.name,
        "summary": summary,
        "description": f"{details}\n\nIt needs the role `{operation.role}`.".strip(),
        "tags": [operation.function.__module__.rpartition(".")[2]],
        "parameters": parameters,
    }
    if operation.has_body:
        schema = arguments | {"properties": rest, "required": required}
        content = {JSON: {"schema": schema}}
        described["requestBody"] = {"required": bool(required), "content": content}
        parameters += (
            {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
            for name, text in _COMMAND_HEADERS.items()
        )
    else:
        parameters += (
            {"name": name, "in": "query", "required": name in required, "schema": schema}
            for name, schema in rest.items()
        )
    return described


def _export(listing: Json, failure: Json) -> Json:
    success = {"description": "Done.", "content": {"text/csv": {"schema": {"type": "string"}}}}
    return listing | {
        "operationId": "export_decisions",
        "summary": "Export every decision that matches, as CSV.",
        "parameters": [p for p in listing["parameters"] if p["name"] not in ("cursor", "limit")],
        "responses": {"200": success, "default": failure},
    }
