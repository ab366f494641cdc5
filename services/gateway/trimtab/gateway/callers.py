"""Authenticates a request's token, and finds the agents that it may report for."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus

from sqlalchemy.ext.asyncio import AsyncEngine

from trimtab.auth import tokens
from trimtab.errors import UnknownError
from trimtab.gateway.refusals import RefusedError
from trimtab.privacy.capture import Recorded, screened
from trimtab.schemas.definition import AgentRecord, Privacy
from trimtab.schemas.hashing import digest

_REMEMBER_SECONDS = 5


@dataclass(frozen=True)
class Caller:
    """An authenticated token: its digest and its `agents`. `applied` has every known agent."""

    agents: tuple[str, ...]
    applied: Mapping[str, AgentRecord]
    token: str = ""

    @property
    def only_agent(self) -> str | None:
        return self.agents[0] if len(self.agents) == 1 else None

    @cached_property
    def scope(self) -> str:
        return f"this token is only for {', '.join(self.agents)}"

    def require(self, agent: str) -> None:
        if agent not in self.agents:
            message = f'You may not speak for the agent "{agent[:100]}": {self.scope}.'
            raise RefusedError(HTTPStatus.FORBIDDEN, message)

    def screened(self, event: Recorded, agent: str | None) -> Recorded:
        """The event under the agent's privacy rules; with no agent, under those of all `agents`."""
        for privacy in map(self._privacy, [agent] if agent else self.agents):
            event = screened(event, privacy)
        return event

    def _privacy(self, agent: str) -> Privacy:
        record = self.applied.get(agent)
        return record.definition.privacy if record and record.definition else Privacy()


class Callers:
    """Authenticates tokens, and caches a valid one for a few seconds to spare the ledger."""

    def __init__(self, engine: AsyncEngine, applied: Callable[[], Mapping[str, AgentRecord]]):
        self._engine = engine
        self._applied = applied
        self._known: dict[str, tuple[str, ...]] = {}
        self._forget_at = 0.0

    async def identify(self, authorization: str) -> Caller:
        if time.monotonic() >= self._forget_at:
            self._known, self._forget_at = {}, time.monotonic() + _REMEMBER_SECONDS
        known = self._known
        if authorization not in known:
            known[authorization] = await self._agents_of(authorization)
        secret = authorization.partition(" ")[2].strip()
        return Caller(known[authorization], self._applied(), digest(secret))

    async def _agents_of(self, authorization: str) -> tuple[str, ...]:
        try:
            grant = await tokens.grant_of_bearer(self._engine, authorization, datetime.now(UTC))
        except UnknownError as error:
            raise RefusedError(HTTPStatus.UNAUTHORIZED, str(error)) from None
        if grant.role != "agent":
            raise RefusedError(
                HTTPStatus.FORBIDDEN,
                "The gateway takes only an agent's token. "
                "Issue one with `trimtab tokens create NAME --role agent --agent AGENT`.",
            )
        return tuple(sorted(set(grant.scope.agents)))
