"""Signing in and out."""

import re
from datetime import UTC, datetime

from aiohttp import web

from trimtab.auth import tokens
from trimtab.console.arguments import route
from trimtab.console.authentication import SESSION_COOKIE, Authenticator
from trimtab.console.pages import forms
from trimtab.console.pages.visit import respond, see_other

_FORM_BYTES = 16 * 1024
_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]*")


def routes(auth: Authenticator) -> list[web.RouteDef]:
    async def sign_in(request: web.Request) -> web.Response:
        given = (
            await forms.read(request, _FORM_BYTES) if request.method == "POST" else request.query
        )
        secret, target = given.get("token", "").strip(), given.get("next", "")
        target = target if _ON_THIS_SITE.fullmatch(target) else "/"
        async with auth.engine.begin() as connection:
            session = await tokens.start_session(connection, secret, datetime.now(UTC))
        if session is None:
            reason = "That token is unknown, expired or revoked." if secret else ""
            return respond(request, "sign_in.html", {"reason": reason, "target": target}, 401)
        response = see_other(target)
        response.set_cookie(
            SESSION_COOKIE,
            session,
            max_age=int(tokens.SESSION.total_seconds()),
            httponly=True,
            samesite="lax",
            secure=auth.url.startswith("https:"),
        )
        return response

    async def sign_out(request: web.Request) -> web.Response:
        await forms.read(request, _FORM_BYTES)
        async with auth.engine.begin() as connection:
            await tokens.end_session(connection, request.cookies.get(SESSION_COOKIE, ""))
        response = see_other("/sign-in")
        response.del_cookie(SESSION_COOKIE)
        return response

    return [
        route("GET", "/sign-in", sign_in),
        route("POST", "/sign-in", sign_in),
        route("POST", "/sign-out", sign_out),
    ]
