"""Mines episodes for patterns, and accepts, defers or rejects each as a skill."""

from collections.abc import Collection, Iterable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from trimtab.schemas.skills import NAME_LENGTH, PatternType, Scores, Skill, Thresholds
from trimtab.skills.episodes import Episode
from trimtab.skills.extraction import extract
from trimtab.skills.generation import generate
from trimtab.skills.matcher import claude_tool
from trimtab.skills.patterns import classify, slug
from trimtab.skills.risk import Tools
from trimtab.skills.rubric import Figures, Verdict, gate, measure, score
from trimtab.skills.statistics import Statistics, Tally, merge
from trimtab.skills.validation import check
from trimtab.skills.values import tokens

_DECISIVE = 0.2  # How much a condition must add to the follow rate to count as a decision.
_COVERED = 0.8  # The share of a pattern's occurrences that a better one must have to replace it.
_ORDER = {"accept": 0, "defer": 1, "reject": 2}


class Judgement(Struct, frozen=True, kw_only=True):
    """One pattern's verdict. `support` counts episodes, and `examples` names a few of them."""

    name: str
    tools: tuple[str, ...]
    support: int
    verdict: Verdict
    reason: str
    pattern: PatternType
    fingerprint: str
    composite: float
    scores: Scores
    figures: Figures
    examples: tuple[str, ...]
    skill: Skill


class Mined(Struct, frozen=True, kw_only=True):
    """The result of mining. `skills` leaves out patterns that only one of several episodes had."""

    episodes: int
    patterns: int
    skills: tuple[Judgement, ...]


def mine(episodes: Iterable[Episode], tools: Tools, thresholds: Thresholds) -> Mined:
    seen = merge(extract(episode, tools) for episode in episodes)
    return Mined(
        episodes=seen.episodes,
        patterns=len(seen.tallies),
        skills=tuple(judge(recurring(seen, thresholds), tools, thresholds)),
    )


def recurring(seen: Statistics, thresholds: Thresholds) -> Statistics:
    """The statistics without the patterns that only one of several episodes showed."""
    least = min(2, seen.episodes, thresholds.min_support)
    return replace(seen, tallies={k: t for k, t in seen.tallies.items() if t.support >= least})


def judge(
    seen: Statistics,
    tools: Tools,
    thresholds: Thresholds,
    *,
    agent: str | None = None,
    archived: Collection[str] = (),
    names: Mapping[str, str] | None = None,
    vouched: bool = False,
) -> list[Judgement]:
    """Each pattern's verdict, sorted by verdict and composite. An accepted one passed its tests.

    `archived` fingerprints need less evidence. `names` holds the names in use, by fingerprint:
    such a skill keeps its name, and no other is given it. If a person has `vouched` for the
    episodes, no evidence that their patterns recur is needed.
    """
    needed = dict.fromkeys(archived, thresholds.head_start)
    judgements = [
        _judge(tally, seen, tools, thresholds, agent, 0.0 if vouched else needed.get(key, 1.0))
        for key, tally in sorted(seen.tallies.items())
        if _informative(tally, seen)
    ]
    judgements = _without_rivals(judgements, seen)
    judgements.sort(key=lambda j: (_ORDER[j.verdict], -j.composite))
    return _named(judgements, names or {})


def _informative(tally: Tally, seen: Statistics) -> bool:
    """Whether a pattern's condition, if it has one, tells when the pattern follows."""
    plain = tally.pattern.condition and seen.tallies.get(
        tally.pattern.conditional(None).fingerprint
    )
    if not plain:
        return True
    rate, plain_rate = (t.hits / seen.openings[t.pattern.opening] for t in (tally, plain))
    return rate >= plain_rate + _DECISIVE


def _judge(
    tally: Tally,
    seen: Statistics,
    tools: Tools,
    thresholds: Thresholds,
    agent: str | None,
    evidence_needed: float,
) -> Judgement:
    skill = generate(tally, tools, agent)
    figures = measure(tally, seen, tokens(claude_tool(skill)), thresholds)
    scores = score(figures, evidence_needed)
    verdict, reason = gate(scores, figures, thresholds)
    if verdict == "accept" and (problems := _problems(skill)):
        verdict, reason = "defer", f"The skill {problems[0]}"
    return Judgement(
        name=skill.name,
        tools=tuple(step.tool for step in skill.steps),
        support=tally.support,
        verdict=verdict,
        reason=reason,
        pattern=classify(tally.pattern, tools),
        fingerprint=skill.fingerprint,
        composite=round(scores.composite, 2),
        scores=scores,
        figures=figures,
        examples=tally.examples,
        skill=replace(skill, prior=scores),
    )


def _problems(skill: Skill) -> list[str]:
    """Checks the skill as its readers will get it: through JSON."""
    try:
        return check(msgspec.json.decode(msgspec.json.encode(skill), type=Skill))
    except msgspec.ValidationError as error:
        return [f"is not valid ({error})."]


def _without_rivals(judgements: list[Judgement], seen: Statistics) -> list[Judgement]:
    """Rejects what is only a part, or a variant, of a better accepted pattern."""

    def worth(j: Judgement) -> float:
        return j.figures.turns_saved * j.scores.likelihood * (10 - j.scores.overhead)

    kept: list[Judgement] = []
    result = []
    for judgement in sorted(judgements, key=lambda j: (j.verdict != "accept", -worth(j))):
        tally = seen.tallies[judgement.fingerprint]
        better = next((k for k in kept if _covers(seen.tallies[k.fingerprint], tally)), None)
        if better and judgement.verdict != "reject":
            reason = f'The accepted skill "{better.name}" covers it.'
            judgement = replace(judgement, verdict="reject", reason=reason)
        elif judgement.verdict == "accept":
            kept.append(judgement)
        result.append(judgement)
    return result


def _covers(better: Tally, other: Tally) -> bool:
    whole, part = better.pattern.sequence, other.pattern.sequence
    ours, theirs = better.pattern.condition, other.pattern.condition
    if ours and theirs and ours.value == theirs.value and ours.equals != theirs.equals:
        return False
    inside = any(whole[start : start + len(part)] == part for start in range(len(whole)))
    return inside and better.hits >= _COVERED * other.hits


def free_name(skill: Skill, taken: Collection[str]) -> str:
    if skill.name not in taken:
        return skill.name
    return f"{slug(skill.name, NAME_LENGTH - 7)}-{skill.fingerprint[:6]}"


def _named(judgements: list[Judgement], names: Mapping[str, str]) -> list[Judgement]:
    taken = set(names.values())
    result = []
    for judgement in judgements:
        name = names.get(judgement.fingerprint) or free_name(judgement.skill, taken)
        taken.add(name)
        result.append(replace(judgement, name=name, skill=replace(judgement.skill, name=name)))
    return result
