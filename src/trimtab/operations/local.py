"""Carries out operations directly, on the ledger and Kafka, for one person."""

import contextlib
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.auth.grants import Grant
from trimtab.bus.publisher import Publisher
from trimtab.errors import OperationError
from trimtab.ledger.pagination import CursorError
from trimtab.ledger.scope import Scope
from trimtab.operations import lookup
from trimtab.operations.operation import Operation, P, T
from trimtab.operations.reports.views import Answer
from trimtab.operations.sender import Sender
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState
from trimtab.schemas import commands
from trimtab.schemas.hashing import digest
from trimtab.schemas.proposals import Proposal
from trimtab.schemas.runs import Run


@dataclass
class LocalOperations:
    """Carries out operations for one caller, within their grant.

    Only the console sets `verified`, having authenticated the caller. Two instances with the same
    caller and `key` give their events the same ids, so a retry acts once.
    """

    engine: AsyncEngine
    publisher: Callable[[], Awaitable[Publisher]]
    grant: Grant
    timeout: float
    verified: bool = False
    key: str | None = None
    _ids: int = 0

    async def call(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run an operation, after checking the role and any agent or tenant in its arguments."""
        self.grant.require_role(operation.role)
        named: dict[str, Any] = kwargs
        self.grant.narrowed(named.get("agent"), named.get("tenant"))
        try:
            return await operation.function(self, *args, **kwargs)
        except CursorError as error:
            raise OperationError(str(error)) from None

    @contextlib.asynccontextmanager
    async def ledger(self) -> AsyncIterator[AsyncConnection]:
        """A connection. Release it before waiting for a decision: the pool is small."""
        async with self.engine.connect() as connection:
            yield await connection.execution_options(isolation_level="AUTOCOMMIT")

    async def agent(self, name: str) -> AgentState:
        self.grant.require_agent(name)
        async with self.ledger() as connection:
            return await lookup.agent(connection, name, self.grant.scope)

    async def strategy(self, agent: str, name: str | None, tenant: str) -> LineageKey:
        self.grant.require_tenant(tenant)
        await self.agent(agent)
        async with self.ledger() as connection:
            return await lookup.strategy(connection, agent, name, tenant)

    async def proposal(self, id_prefix: str) -> Proposal:
        async with self.ledger() as connection:
            return await lookup.proposal(connection, id_prefix, self.grant.scope)

    async def run(self, run_id: str, agent: str | None) -> Run:
        async with self.ledger() as connection:
            return await lookup.run(connection, run_id, agent, self.grant.scope)

    async def scope(self, agent: str | None, tenant: str | None = None) -> Scope:
        """What a list with these filters covers. An agent that is named must exist."""
        if agent is not None:
            await self.agent(agent)
        return self.grant.narrowed(agent, tenant)

    async def sender(self) -> Sender:
        role = self.grant.role
        assert role == "approver" or role == "admin"
        actor = commands.Actor(name=self.grant.name, role=role)
        return Sender(await self.publisher(), self.engine, actor, self.timeout, self.verified)

    async def command(self, kind: type[commands.Command], **fields: Any) -> Answer:
        decisions = await (await self.sender()).command(kind, id=self.new_id(), **fields)
        return Answer.of(decisions, rejection_fails=kind is not commands.Reject)

    def new_id(self) -> str:
        self._ids += 1
        return digest([self.grant.name, self.key, self._ids]) if self.key else uuid.uuid4().hex
