"""Carries out one command, or one event from the learner, exactly once."""

import logging
import uuid
from collections.abc import Callable
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger import mailbox
from trimtab.promoter import retention, tables
from trimtab.promoter.commands import actors, cases, definitions, drifts, requests, skills, versions
from trimtab.promoter.commands.lookup import applied_agent
from trimtab.promoter.domain import approvals
from trimtab.promoter.domain.strategy_state import RefusalError, Trigger
from trimtab.promoter.evaluations import supplied
from trimtab.promoter.repository.state import Ledger
from trimtab.schemas import commands
from trimtab.schemas.catalog import drift_event_id
from trimtab.schemas.commands import Actor, Command
from trimtab.schemas.proposals import Drift, Proposed, SkillNotice

log = logging.getLogger(__name__)

Request = Command | Proposed | Drift | SkillNotice


def new_id() -> str:
    return uuid.uuid4().hex


async def handle(
    connection: AsyncConnection,
    request: Request,
    now: datetime,
    obstacle: str | None = None,
    new_id: Callable[[], str] = new_id,
) -> None:
    """A request acts once. One that is refused changes nothing but the audit log.

    An `obstacle` is a reason to refuse it that the caller has found.
    """
    cause = drift_event_id(request) if isinstance(request, Drift) else request.id
    if isinstance(request, Command):
        if request.actor.role == "system":
            obstacle = "A command cannot have the role `system`, which is trimtab's own."
        request = await actors.attributed(connection, request)
    trigger = Trigger(now, new_id, _actor(request), cause)
    ledger = await Ledger.open(connection, trigger, request.agent)
    first = await mailbox.first_delivery(connection, tables.inbox, cause)
    if not first or await retention.was_decided(connection, cause):
        return
    try:
        if obstacle:
            raise RefusalError(obstacle)
        async with connection.begin_nested():
            await _dispatch(ledger, request)
    except RefusalError as refusal:
        proposal = getattr(request, "proposal", None)
        await ledger.record(
            [trigger.decision("refused", request.agent, str(refusal), proposal=proposal)]
        )


def _actor(request: Request) -> Actor:
    if isinstance(request, Proposed):
        return Actor(name=request.learner, role="system")
    if isinstance(request, Drift | SkillNotice):
        return Actor(name="learner", role="system")
    return request.actor


async def _dispatch(ledger: Ledger, request: Request) -> None:
    match request:
        case commands.AddCases():
            await requests.add_cases(ledger, request)
        case commands.Apply():
            await definitions.apply(ledger, request)
        case commands.Propose() | Proposed():
            await versions.propose(ledger, request)
        case commands.Approve():
            await versions.on_proposal(ledger, request, approvals.approve)
        case commands.Activate():
            await versions.on_proposal(ledger, request, approvals.activate)
        case commands.Reject():
            await versions.on_proposal(ledger, request, approvals.reject)
        case commands.Rollback():
            await versions.rollback(ledger, request)
        case commands.AbortCanary():
            await versions.abort_canary(ledger, request)
        case commands.Freeze() | commands.Unfreeze():
            await requests.freeze(ledger, request)
        case commands.Evaluate():
            await requests.evaluate(ledger, request)
        case commands.AddResults():
            await supplied.add_results(ledger, request)
        case commands.Learn():
            await requests.learn(ledger, request)
        case commands.AcceptDrift():
            await drifts.accept(ledger, request)
        case commands.Acknowledge():
            await skills.acknowledge(ledger, request)
        case SkillNotice():
            await skills.record_notice(ledger, request)
        case commands.KeepRun():
            await cases.keep(
                ledger, (await applied_agent(ledger, request.agent)).definition, request
            )
        case commands.Erase():
            await retention.erase(ledger, request)
        case Drift():
            await drifts.report(ledger, request)
        case _:
            reason = f"This promoter has no handler for {type(request).__name__}. Upgrade it."
            log.error(reason)
            raise RefusalError(reason)
