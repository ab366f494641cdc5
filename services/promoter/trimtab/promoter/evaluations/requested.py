"""Answers the evaluations that people have asked for, once their runs are scored."""

from dataclasses import replace

from sqlalchemy import select, update

from trimtab.evidence import budget
from trimtab.promoter import tables
from trimtab.promoter.domain.measures import GatedVerifiers
from trimtab.promoter.evaluations import paired, supplied
from trimtab.promoter.records import AgentState, EvaluationState
from trimtab.promoter.repository.unit_of_work import UnitOfWork
from trimtab.schemas.definition import Definition
from trimtab.schemas.evidence import Evidence


async def answer_finished(uow: UnitOfWork, agent: AgentState) -> None:
    table, definition = tables.evaluations, agent.definition
    query = select(table.c.record).where(table.c.agent == definition.agent, table.c.awaited)
    for asked in (await uow.connection.scalars(query)).all():
        if evidence := await _evidence(uow, definition, asked):
            await uow.execute(update(table).where(table.c.id == asked.id).values(awaited=False))
            assert asked.requested_by
            trigger = replace(uow.trigger, actor=asked.requested_by, cause=asked.id)
            await _answer(replace(uow, trigger=trigger), agent, asked, evidence)


async def _evidence(
    uow: UnitOfWork, definition: Definition, asked: EvaluationState
) -> Evidence | None:
    if reason := paired.obstacle(definition, asked.supplied):
        return paired.unavailable(reason)
    return await paired.conclude(
        uow,
        definition,
        GatedVerifiers(definition, {}),
        asked.id,
        alpha=budget.alpha(0),
        min_cases=definition.evaluation.min_cases if asked.attaches else 1,
    )


async def _answer(
    uow: UnitOfWork, agent: AgentState, asked: EvaluationState, evidence: Evidence
) -> None:
    refusal = await supplied.attach(uow, agent, asked, evidence) if asked.attaches else None
    if asked.attaches and not refusal:
        return
    source = ", by supplied results" if asked.supplied else ""
    decision = uow.trigger.decision(
        "refused" if refusal else "evaluated",
        asked.agent,
        refusal or f"Version {asked.candidate} against {asked.control}{source}: {evidence.reason}",
        strategy=asked.strategy,
        tenant=asked.tenant,
        version=asked.candidate,
        evidence=(evidence,),
    )
    await uow.record([decision])
