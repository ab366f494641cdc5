"""Reads a form, and refuses one that another site made the browser send."""

import hmac
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web

from trimtab.console.arguments import read_body, read_json
from trimtab.errors import ForbiddenError, OperationError
from trimtab.schemas import limits

CSRF_COOKIE = "trimtab_csrf"
_FIELDS = 200


async def read(request: web.Request, limit: int = limits.REQUEST_BYTES) -> dict[str, str]:
    """A form's fields, if it came from this origin. A sibling site could set our cookies."""
    expected = request.cookies.get(CSRF_COOKIE, "")
    if expected and request.headers.get("sec-fetch-site", "same-origin") == "same-origin":
        try:
            pairs = parse_qsl((await read_body(request, limit)).decode(), max_num_fields=_FIELDS)
        except ValueError:
            raise OperationError("The form cannot be read.") from None
        form = {name: value.replace("\r\n", "\n") for name, value in pairs if value.strip()}
        if hmac.compare_digest(form.get("csrf", "").encode(), expected.encode()):
            return form
    raise ForbiddenError("The form did not come from this console. Reload the page, and try again.")


def json_or_text(typed: str | None) -> Any:
    try:
        return None if typed is None else read_json(typed.encode(), "It")
    except OperationError:
        return typed
