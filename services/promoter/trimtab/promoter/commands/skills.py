"""What a skill needs beyond any other strategy. From here on it takes the same path."""

import msgspec

from trimtab.kinds.skill import parse
from trimtab.promoter.domain import definitions
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.promoter.queries import agents, skills
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState, Lineage
from trimtab.promoter.repository.state import Ledger
from trimtab.schemas.commands import Acknowledge
from trimtab.schemas.evidence import Flag
from trimtab.schemas.proposals import Candidate, SkillNotice
from trimtab.schemas.skills import PREFIX
from trimtab.skills.escalation import escalations
from trimtab.skills.risk import check_scope


async def admit(ledger: Ledger, state: AgentState, candidate: Candidate) -> tuple[Flag, ...]:
    """Check a skill's scope, and give a new one its parent. Returns why a person must see it."""
    definition = state.definition
    section, key = definition.skills, LineageKey(definition.agent, candidate.strategy)
    if section is None or not key.strategy.startswith(PREFIX):
        return ()
    try:
        skill = parse(candidate.content)
    except msgspec.ValidationError as error:
        raise RefusalError(f"The candidate is not a valid skill ({error}).") from None
    if skill is None:
        return ()
    if key.strategy != PREFIX + skill.name:
        raise RefusalError(f'The skill "{skill.name}" belongs in "{PREFIX}{skill.name}".')
    if problems := check_scope(skill, section.tools):
        raise RefusalError(f"The skill {problems[0]} See `skills.tools` in the agent file.")
    if await agents.lineage(ledger.connection, key) is None:
        await _create(ledger, state, key)
    created, now = await skills.created(ledger.connection, key.agent), ledger.trigger.now
    return tuple(escalations(skill, section.tools, section.thresholds, created=created, now=now))


async def _create(ledger: Ledger, state: AgentState, key: LineageKey) -> None:
    now = ledger.trigger.now
    empty = Lineage(**key._asdict(), kind="skill", active=0, epoch=0, changed_at=now)
    strategy_state = await ledger.load(state, empty)
    definitions.create(strategy_state, "It is empty, and stands for the agent without this skill.")
    await ledger.save(strategy_state)


async def record_notice(ledger: Ledger, notice: SkillNotice) -> None:
    facts = {"strategy": notice.strategy, "version": notice.version, "receiver": notice.receiver}
    decision = ledger.trigger.decision(notice.kind, notice.agent, notice.reason, **facts)
    await ledger.record([decision])


async def acknowledge(ledger: Ledger, command: Acknowledge) -> None:
    """Consent holds for the version that is active now, and for one receiver."""
    active = await agents.version(ledger.connection, LineageKey(command.agent, command.strategy))
    skill = parse(active.content) if active and active.kind == "skill" else None
    if active is None or skill is None:
        raise RefusalError(f'{command.agent} has no active skill in "{command.strategy}".')
    if skill.risk == "high":
        raise RefusalError("A high-risk skill is never shared.")
    if await agents.agent(ledger.connection, command.receiver) is None:
        raise RefusalError(f'No agent "{command.receiver}" has been applied.')
    reason = command.reason or f"It may be offered to {command.receiver}."
    facts = {"strategy": command.strategy, "version": active.number, "receiver": command.receiver}
    decision = ledger.trigger.decision("share_acknowledged", command.agent, reason, **facts)
    await ledger.record([decision])
