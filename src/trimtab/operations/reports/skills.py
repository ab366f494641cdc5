"""Reports on an agent's skills, and the candidates that a person makes of a run or a file."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.content.problems import did_you_mean
from trimtab.errors import NotFoundError, OperationError
from trimtab.learner.queries import mining
from trimtab.operations import lookup
from trimtab.promoter.queries import skills
from trimtab.runstore import kept_runs, runs
from trimtab.schemas.definition import Definition, Skills
from trimtab.schemas.hashing import digest, reserve_draw
from trimtab.schemas.proposals import Candidate
from trimtab.schemas.quantities import fraction
from trimtab.schemas.runs import Run
from trimtab.schemas.skills import PREFIX, Risk, Skill
from trimtab.skills.activity import Health
from trimtab.skills.episodes import from_run
from trimtab.skills.extraction import extract
from trimtab.skills.inventory import AgentSkill, SkillStatus
from trimtab.skills.miner import Judgement, judge
from trimtab.skills.risk import RISKS, risk_of
from trimtab.skills.rubric import PatternVerdict


class SkillView(Struct, frozen=True, kw_only=True):
    """One skill of an agent.

    `version` is the active one, and `uses` are that version's. `proposal` is an open one.
    """

    name: str
    status: SkillStatus
    version: int
    risk: Risk
    composite: float | None
    uses: int
    success_rate: float | None
    failures: dict[str, int]
    proposal: str | None
    skill: Skill


class SkillsView(Struct, frozen=True, kw_only=True):
    """An agent's skills, ranked by composite score, and the latest verdicts on patterns."""

    agent: str
    health: Health
    skills: list[SkillView]
    patterns: list[PatternVerdict]


async def overview(connection: AsyncConnection, agent: str, *, patterns: int) -> SkillsView:
    _section((await lookup.agent(connection, agent)).definition)
    activity = await mining.activity(connection, agent)
    held = await skills.agent_skills(connection, agent, activity)
    return SkillsView(
        agent=agent,
        health=activity.health,
        skills=sorted(map(_view, held), key=lambda view: -(view.composite or 0)),
        patterns=await mining.pattern_verdicts(connection, agent, limit=patterns),
    )


async def one(connection: AsyncConnection, agent: str, name: str) -> SkillView:
    """Find a skill by its name, its strategy's name or its fingerprint."""
    views = (await overview(connection, agent, patterns=0)).skills
    for view in views:
        if name in (view.name, PREFIX + view.name, view.skill.fingerprint):
            return view
    advice = did_you_mean(name, [view.name for view in views])
    raise NotFoundError(f'{agent} has no skill "{name}".{advice}')


async def judge_run(connection: AsyncConnection, run: Run) -> list[Judgement]:
    """The run's patterns, best first, scored as if they recur, since a person asked."""
    definition = (await lookup.agent(connection, run.agent)).definition
    section = _section(definition)
    reserved = reserve_draw(run.agent, run.unit or run.id) < fraction(definition.evaluation.reserve)
    if run.trial or reserved or await kept_runs.is_kept(connection, run):
        raise OperationError(f'The run "{run.id}" is kept for evaluation. Choose another.')
    if run.status != "succeeded":
        raise OperationError(f'The run "{run.id}" is {run.status}. Choose one that succeeded.')
    if run.sampled_out:
        raise OperationError(f'The run "{run.id}" is outside the trace_sample. Choose another.')
    await kept_runs.note_read(connection, [run])
    (seen,) = await runs.observe(connection, [run], steps=True)
    held = (await overview(connection, run.agent, patterns=0)).skills
    return judge(
        extract(from_run(run, seen.steps), section.tools),
        section.tools,
        section.thresholds,
        agent=run.agent,
        names={view.skill.fingerprint: view.name for view in held},
        vouched=True,
    )


def adapted(skill: Skill, definition: Definition) -> Skill:
    """An imported skill, at the risk that this agent's declarations give it if that is higher."""
    risk = max(skill.risk, risk_of(skill.steps, _section(definition).tools), key=RISKS.index)
    return replace(skill, risk=risk, fingerprint=skill.fingerprint or digest(skill.steps))


def candidate(skill: Skill, rationale: str, source_runs: tuple[str, ...] = ()) -> Candidate:
    return Candidate(
        strategy=PREFIX + skill.name,
        content=msgspec.to_builtins(skill),
        summary=skill.description,
        rationale=rationale,
        source_runs=source_runs,
    )


def _section(definition: Definition) -> Skills:
    if definition.skills is None:
        raise OperationError(f"{definition.agent} has no skills. Add `skills` to its agent file.")
    return definition.skills


def _view(held: AgentSkill) -> SkillView:
    return SkillView(
        name=held.skill.name,
        status=held.status,
        version=held.version,
        risk=held.skill.risk,
        composite=held.composite,
        uses=held.uses.count,
        success_rate=held.uses.success_rate,
        failures=held.uses.failures,
        proposal=held.open_proposal,
        skill=held.skill,
    )
