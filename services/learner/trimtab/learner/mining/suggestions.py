"""What to propose for an agent's skills, and what to tell a person. No I/O.

A suggestion's id comes from what it asks, and of which version. It is sent once, so whatever
was rejected or rolled back is not asked again.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations, permutations
from typing import Any

import msgspec
from msgspec.structs import replace

from trimtab.schemas.definition import Skills
from trimtab.schemas.hashing import digest
from trimtab.schemas.proposals import Candidate, Proposed, SkillNotice
from trimtab.schemas.skills import PREFIX, Skill
from trimtab.skills import evolution
from trimtab.skills.activity import Activity
from trimtab.skills.inventory import AgentSkill
from trimtab.skills.miner import Judgement, free_name
from trimtab.skills.risk import RISKS, risk_of
from trimtab.skills.share_rules import share

Suggestion = Proposed | SkillNotice


@dataclass(frozen=True)
class Holder:
    """An agent with its skills."""

    agent: str
    section: Skills
    agent_skills: Sequence[AgentSkill]
    activity: Activity
    now: datetime

    @property
    def serving(self) -> list[AgentSkill]:
        return [held for held in self.agent_skills if held.serving]

    @property
    def names(self) -> set[str]:
        return {held.skill.name for held in self.agent_skills}

    def agent_skill(self, skill: Skill) -> AgentSkill | None:
        return next(
            (h for h in self.agent_skills if h.skill.fingerprint == skill.fingerprint), None
        )


def mined(holder: Holder, judgements: Iterable[Judgement]) -> Iterator[Proposed]:
    merged = {parent for held in holder.serving for parent in held.skill.lineage.parents}
    for found in judgements:
        held = holder.agent_skill(found.skill)
        taken = found.fingerprint in merged or (held and (held.serving or held.open_proposal))
        if found.verdict == "accept" and not taken:
            verb = "Bring back" if held and held.archived else "Add"
            yield _new(holder, found.skill, verb, found.reason, found.examples)


def evolved(holder: Holder) -> Iterator[Suggestion]:
    """Idle time is counted up to the last run that was read, so a quiet agent loses nothing."""
    tools, thresholds = holder.section.tools, holder.section.thresholds
    for held in holder.serving:
        record = f"{sum(held.uses.recent)} of its last {len(held.uses.recent)} uses succeeded."
        if evolution.is_failing(held.uses, thresholds):
            yield _notice(holder, held, kind="escalated", reason=f"The skill is failing: {record}")
        if held.open_proposal:
            continue
        if evolution.is_unused(held, holder.activity.last_run_at or held.since, thresholds):
            yield _change(
                holder, held, {}, "Archive", f"It was not used for {thresholds.archive_after}."
            )
        elif refined := evolution.refine(held.skill, held.uses, tools, thresholds):
            yield _change(holder, held, refined, "Shorten", record)
    settled = [h for h in holder.serving if h.skill.fingerprint and not h.open_proposal]
    yield from _duplicates(holder, sorted(settled, key=lambda held: -(held.composite or 0)))
    yield from _chains(holder, settled)


def shared(origin: Holder, receiver: Holder, agents: Collection[str]) -> Iterator[Suggestion]:
    """A skill that came from another of the `agents` is that one's to share."""
    tools = receiver.section.tools
    for held in origin.serving:
        skill, author = held.skill, held.skill.lineage.agent
        if receiver.agent_skill(skill) or (author != origin.agent and author in agents):
            continue
        acknowledged = receiver.agent in held.acknowledged
        found = share(skill, held.uses, tools, origin.section.thresholds, acknowledged=acknowledged)
        if found.action == "offer":
            risk = max(skill.risk, risk_of(skill.steps, tools), key=RISKS.index)
            offer = replace(skill, risk=risk, lineage=replace(skill.lineage, agent=origin.agent))
            yield _new(receiver, offer, "Adopt", f"{origin.agent} offers it. {found.reason}")
        elif found.action == "ask_origin":
            command = f"trimtab skills acknowledge {origin.agent} {skill.name} {receiver.agent}"
            reason = f"{receiver.agent} could use it. {found.reason} Give it with `{command}`."
            yield _notice(
                origin, held, kind="share_requested", reason=reason, receiver=receiver.agent
            )


def _duplicates(holder: Holder, best_first: Sequence[AgentSkill]) -> Iterator[Proposed]:
    """The better one takes the other's triggers. Only once that serves is the other archived."""
    for better, worse in combinations(best_first, 2):
        if not evolution.are_near_duplicates(better.skill, worse.skill, holder.section.thresholds):
            continue
        kept, other = (worse, better) if _made_from(worse, better) else (better, worse)
        if not _made_from(kept, other):
            reason = f'It is nearly the same as "{other.skill.name}", and takes its triggers.'
            merged = evolution.absorb(kept.skill, other.skill)
            yield _change(holder, kept, merged, f'Merge "{other.skill.name}" into', reason)
        elif _made_from(kept, kept):  # Not a chain, whose parts may still be of use alone.
            yield _change(holder, other, {}, "Archive", f'"{kept.skill.name}" does its work.')


def _chains(holder: Holder, settled: Sequence[AgentSkill]) -> Iterator[Proposed]:
    activity, section = holder.activity, holder.section
    for first, second in permutations((held.skill for held in settled), 2):
        both = activity.sequels.get(first.name, {}).get(second.name, 0)
        either = activity.runs.get(first.name, 0) + activity.runs.get(second.name, 0) - both
        if evolution.are_used_together(both, either, section.thresholds):
            chained = evolution.chain(first, second, section.tools)
            if chained and not holder.agent_skill(chained):
                reason = f'"{second.name}" followed "{first.name}" in {both} of {either} runs.'
                yield _new(holder, chained, "Add", reason)


def _made_from(child: AgentSkill, parent: AgentSkill) -> bool:
    return parent.skill.fingerprint in child.skill.lineage.parents


def _new(
    holder: Holder, skill: Skill, verb: str, reason: str, runs: tuple[str, ...] = ()
) -> Proposed:
    held = holder.agent_skill(skill)
    name, parent = (held.skill.name, held.version) if held else (free_name(skill, holder.names), 1)
    candidate = Candidate(
        strategy=PREFIX + name,
        parent=parent,
        content=msgspec.to_builtins(replace(skill, name=name)),
        summary=f"{verb} the skill. {skill.description}",
        rationale=reason,
        source_runs=runs,
    )
    # A skill that was turned down for its risk is asked again once its tools declare less.
    return _proposed(holder, candidate, [skill.fingerprint, skill.risk, parent])


def _change(holder: Holder, held: AgentSkill, content: object, verb: str, reason: str) -> Proposed:
    candidate = Candidate(
        strategy=PREFIX + held.skill.name,
        parent=held.version,
        content=msgspec.to_builtins(content),
        summary=f"{verb} the skill.",
        rationale=reason,
    )
    return _proposed(holder, candidate, [candidate.strategy, held.version, verb])


def _proposed(holder: Holder, candidate: Candidate, identity: object) -> Proposed:
    event_id = digest([holder.agent, identity])
    return Proposed(
        id=event_id, agent=holder.agent, at=holder.now, learner="skills", candidate=candidate
    )


def _notice(holder: Holder, held: AgentSkill, *, reason: str, **facts: Any) -> SkillNotice:
    place: dict[str, Any] = {"strategy": PREFIX + held.skill.name, "version": held.version}
    event_id = digest([holder.agent, place, facts])
    return SkillNotice(
        id=event_id, agent=holder.agent, at=holder.now, reason=reason, **place, **facts
    )
