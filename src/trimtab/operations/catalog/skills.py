"""Operations on skills, which all of an agent's tenants share."""

from typing import Annotated

from msgspec import Meta

from trimtab.errors import OperationError
from trimtab.operations.local import LocalOperations
from trimtab.operations.operation import operation
from trimtab.operations.reports import skills
from trimtab.operations.reports.views import Answer
from trimtab.schemas import commands
from trimtab.schemas.fields import SHARED
from trimtab.schemas.skills import PREFIX


@operation("GET", "/agents/{agent}/skills")
async def list_skills(
    local: LocalOperations, *, agent: str, patterns: Annotated[int, Meta(ge=0, le=10_000)] = 10
) -> skills.SkillsView:
    """List an agent's skills, their health, and the latest verdicts on its patterns."""
    local.grant.require_tenant(SHARED)
    await local.agent(agent)
    async with local.ledger() as connection:
        return await skills.overview(connection, agent, patterns=patterns)


@operation("GET", "/agents/{agent}/skills/{skill}")
async def show_skill(local: LocalOperations, *, agent: str, skill: str) -> skills.SkillView:
    """Show what a skill does, where it came from, and how it has done."""
    local.grant.require_tenant(SHARED)
    await local.agent(agent)
    async with local.ledger() as connection:
        return await skills.one(connection, agent, skill)


@operation("POST", "/agents/{agent}/skills/{skill}/acknowledge")
async def acknowledge(
    local: LocalOperations, *, agent: str, skill: str, receiver: str, reason: str = ""
) -> Answer:
    """Let a medium-risk skill be offered to another agent. It needs access to both."""
    strategy = PREFIX + (await local.call(show_skill, agent=agent, skill=skill)).name
    await local.agent(receiver)
    return await local.command(
        commands.Acknowledge, agent=agent, strategy=strategy, receiver=receiver, reason=reason
    )


@operation("POST", "/runs/{run}/skill")
async def learn_skill(local: LocalOperations, *, run: str, agent: str | None = None) -> Answer:
    """Propose the best skill in one run, without waiting for it to recur."""
    local.grant.require_tenant(SHARED)
    record = await local.run(run, agent)
    async with local.ledger() as connection:
        found = await skills.judge_run(connection, record)
    if not found:
        raise OperationError(
            "The run shows no pattern. Its tool steps need `arguments` and a `result`."
        )
    if (best := found[0]).verdict != "accept":
        raise OperationError(f'No pattern passes. The best is "{best.name}". {best.reason}')
    candidate = skills.candidate(best.skill, f"It was learned from one run. {best.reason}", (run,))
    return await local.command(commands.Propose, agent=record.agent, candidate=candidate)
