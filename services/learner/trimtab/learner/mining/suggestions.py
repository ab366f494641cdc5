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
class Inventory:
    """An agent's skills and their uses, as of `now`."""

    agent: str
    section: Skills
    agent_skills: Sequence[AgentSkill]
    activity: Activity
    now: datetime

    @property
    def serving(self) -> list[AgentSkill]:
        return [entry for entry in self.agent_skills if entry.serving]

    @property
    def names(self) -> set[str]:
        return {entry.skill.name for entry in self.agent_skills}

    def agent_skill(self, skill: Skill) -> AgentSkill | None:
        return next(
            (h for h in self.agent_skills if h.skill.fingerprint == skill.fingerprint), None
        )


def mined(inventory: Inventory, judgements: Iterable[Judgement]) -> Iterator[Proposed]:
    """A proposal for each accepted pattern that is not yet a serving or proposed skill."""
    merged = {parent for entry in inventory.serving for parent in entry.skill.lineage.parents}
    for found in judgements:
        entry = inventory.agent_skill(found.skill)
        taken = found.fingerprint in merged or (entry and (entry.serving or entry.open_proposal))
        if found.verdict == "accept" and not taken:
            verb = "Bring back" if entry and entry.archived else "Add"
            yield _new(inventory, found.skill, verb, found.reason, found.examples)


def evolved(inventory: Inventory) -> Iterator[Suggestion]:
    """Escalate, archive, shorten, merge or chain the serving skills, as their uses call for.

    Idle time is counted up to the last run that was read, so a quiet agent loses nothing.
    """
    tools, thresholds = inventory.section.tools, inventory.section.thresholds
    for entry in inventory.serving:
        record = f"{sum(entry.uses.recent)} of its last {len(entry.uses.recent)} uses succeeded."
        if evolution.is_failing(entry.uses, thresholds):
            yield _notice(
                inventory, entry, kind="escalated", reason=f"The skill is failing: {record}"
            )
        if entry.open_proposal:
            continue
        if evolution.is_unused(entry, inventory.activity.last_run_at or entry.since, thresholds):
            yield _change(
                inventory, entry, {}, "Archive", f"It was not used for {thresholds.archive_after}."
            )
        elif refined := evolution.refine(entry.skill, entry.uses, tools, thresholds):
            yield _change(inventory, entry, refined, "Shorten", record)
    settled = [h for h in inventory.serving if h.skill.fingerprint and not h.open_proposal]
    yield from _duplicates(inventory, sorted(settled, key=lambda entry: -(entry.composite or 0)))
    yield from _chains(inventory, settled)


def shared(origin: Inventory, receiver: Inventory, agents: Collection[str]) -> Iterator[Suggestion]:
    """Offer the origin's mature skills, except those that another of the `agents` made."""
    tools = receiver.section.tools
    for entry in origin.serving:
        skill, author = entry.skill, entry.skill.lineage.agent
        if receiver.agent_skill(skill) or (author != origin.agent and author in agents):
            continue
        acknowledged = receiver.agent in entry.acknowledged
        found = share(
            skill, entry.uses, tools, origin.section.thresholds, acknowledged=acknowledged
        )
        if found.action == "offer":
            risk = max(skill.risk, risk_of(skill.steps, tools), key=RISKS.index)
            offer = replace(skill, risk=risk, lineage=replace(skill.lineage, agent=origin.agent))
            yield _new(receiver, offer, "Adopt", f"{origin.agent} offers it. {found.reason}")
        elif found.action == "ask_origin":
            command = f"trimtab skills acknowledge {origin.agent} {skill.name} {receiver.agent}"
            reason = f"{receiver.agent} could use it. {found.reason} Give it with `{command}`."
            yield _notice(
                origin, entry, kind="share_requested", reason=reason, receiver=receiver.agent
            )


def _duplicates(inventory: Inventory, best_first: Sequence[AgentSkill]) -> Iterator[Proposed]:
    """Merge a near duplicate into the better skill, and archive it once the merge serves."""
    for better, worse in combinations(best_first, 2):
        if not evolution.are_near_duplicates(
            better.skill, worse.skill, inventory.section.thresholds
        ):
            continue
        kept, other = (worse, better) if _made_from(worse, better) else (better, worse)
        if not _made_from(kept, other):
            reason = f'It is nearly the same as "{other.skill.name}", and takes its triggers.'
            merged = evolution.absorb(kept.skill, other.skill)
            yield _change(inventory, kept, merged, f'Merge "{other.skill.name}" into', reason)
        elif _made_from(kept, kept):  # Not a chain, whose parts may still be of use alone.
            yield _change(inventory, other, {}, "Archive", f'"{kept.skill.name}" does its work.')


def _chains(inventory: Inventory, settled: Sequence[AgentSkill]) -> Iterator[Proposed]:
    activity, section = inventory.activity, inventory.section
    for first, second in permutations((entry.skill for entry in settled), 2):
        both = activity.sequels.get(first.name, {}).get(second.name, 0)
        either = activity.runs.get(first.name, 0) + activity.runs.get(second.name, 0) - both
        if evolution.are_used_together(both, either, section.thresholds):
            chained = evolution.chain(first, second, section.tools)
            if chained and not inventory.agent_skill(chained):
                reason = f'"{second.name}" followed "{first.name}" in {both} of {either} runs.'
                yield _new(inventory, chained, "Add", reason)


def _made_from(child: AgentSkill, parent: AgentSkill) -> bool:
    return parent.skill.fingerprint in child.skill.lineage.parents


def _new(
    inventory: Inventory, skill: Skill, verb: str, reason: str, runs: tuple[str, ...] = ()
) -> Proposed:
    entry = inventory.agent_skill(skill)
    name, parent = (
        (entry.skill.name, entry.version) if entry else (free_name(skill, inventory.names), 1)
    )
    candidate = Candidate(
        strategy=PREFIX + name,
        parent=parent,
        content=msgspec.to_builtins(replace(skill, name=name)),
        summary=f"{verb} the skill. {skill.description}",
        rationale=reason,
        source_runs=runs,
    )
    # A skill that was turned down for its risk is asked again once its tools declare less.
    return _proposed(inventory, candidate, [skill.fingerprint, skill.risk, parent])


def _change(
    inventory: Inventory, entry: AgentSkill, content: object, verb: str, reason: str
) -> Proposed:
    candidate = Candidate(
        strategy=PREFIX + entry.skill.name,
        parent=entry.version,
        content=msgspec.to_builtins(content),
        summary=f"{verb} the skill.",
        rationale=reason,
    )
    return _proposed(inventory, candidate, [candidate.strategy, entry.version, verb])


def _proposed(inventory: Inventory, candidate: Candidate, identity: object) -> Proposed:
    event_id = digest([inventory.agent, identity])
    return Proposed(
        id=event_id, agent=inventory.agent, at=inventory.now, learner="skills", candidate=candidate
    )


def _notice(inventory: Inventory, entry: AgentSkill, *, reason: str, **facts: Any) -> SkillNotice:
    place: dict[str, Any] = {"strategy": PREFIX + entry.skill.name, "version": entry.version}
    event_id = digest([inventory.agent, place, facts])
    return SkillNotice(
        id=event_id, agent=inventory.agent, at=inventory.now, reason=reason, **place, **facts
    )
