"""Finds out who is asking. The actor on a command comes from here, never from the request."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web
from sqlalchemy.ext.asyncio import AsyncEngine

from trimtab.auth import tokens
from trimtab.auth.grants import Grant, Role
from trimtab.bus.publisher import Publisher
from trimtab.errors import ForbiddenError, UnknownError
from trimtab.operations.local import LocalOperations
from trimtab.schemas import limits
from trimtab.settings import Settings, SettingsError

SESSION_COOKIE = "trimtab_session"
LONGEST_WAIT = 25
"""Seconds for which one request waits for a result: less than proxies usually allow."""


@dataclass(frozen=True)
class Proxy:
    """A proxy that signs people in, and names them in a header."""

    header: str
    networks: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...]
    role: Role | None

    @classmethod
    def of(cls, settings: Settings) -> "Proxy | None":
        if not settings.sso_header:
            return None
        if not settings.sso_proxies:
            raise SettingsError("sso_header needs sso_proxies: anyone else could send that header.")
        try:
            networks = tuple(map(ipaddress.ip_network, settings.sso_proxies))
        except ValueError as error:
            raise SettingsError(f"sso_proxies: {error}.") from None
        role = None if settings.sso_role == "none" else settings.sso_role
        return cls(settings.sso_header, networks, role)

    def names(self, request: web.Request) -> str | None:
        """The user whom the proxy names, if any. A repeated header names nobody."""
        given = request.headers.getall(self.header, [])
        peer = ipaddress.ip_address(request.remote) if request.remote else None
        if len(given) != 1 or not (peer and any(peer in network for network in self.networks)):
            return None
        name = given[0].encode(errors="surrogateescape").decode(errors="replace").strip()
        return name if 0 < len(name) <= limits.ID_LENGTH else None


@dataclass(frozen=True)
class Authenticator:
    """Authenticates requests, and gives each the operations that its grant allows.

    `url` is the console's own, as people reach it.
    """

    engine: AsyncEngine
    publisher: Publisher
    url: str
    proxy: Proxy | None

    async def caller(self, request: web.Request) -> Grant:
        """Authenticate an API request, by bearer token alone, which no other site can forge."""
        authorization = request.headers.get("authorization", "")
        grant = await tokens.grant_of_bearer(self.engine, authorization, datetime.now(UTC))
        grant.require_role("viewer")
        return grant

    async def visitor(self, request: web.Request) -> Grant:
        """Authenticate a page's request, by its session or else by the proxy's header."""
        now, session = datetime.now(UTC), request.cookies.get(SESSION_COOKIE)
        name = self.proxy.names(request) if self.proxy else None
        async with self.engine.connect() as connection:
            if session and (grant := await tokens.grant_of_session(connection, session, now)):
                return grant
            if self.proxy is None or name is None:
                raise UnknownError("Your session has ended." if session else "")
            if grant := await tokens.grant_of_name(connection, name, now):
                return grant
        if self.proxy.role is None:
            raise ForbiddenError(f"{name} has no access. An admin can issue a token to that name.")
        return Grant(name=name, role=self.proxy.role)

    def local(
        self, grant: Grant, key: str | None = None, wait: float = LONGEST_WAIT
    ) -> LocalOperations:
        async def publisher() -> Publisher:
            return self.publisher

        return LocalOperations(
            self.engine, publisher, grant, min(wait, LONGEST_WAIT), verified=True, key=key
        )
