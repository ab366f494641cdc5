"""Chooses the cases for an evaluation."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.promoter.records import AgentState
from trimtab.promoter.tables import cases
from trimtab.runstore import citations, kept_runs, run_cases
from trimtab.runstore import runs as stored
from trimtab.schemas.cases import Case
from trimtab.schemas.hashing import digest
from trimtab.schemas.runs import Run

_RUNS_PER_CASE = 5


async def from_set(connection: AsyncConnection, agent: str, case_set: str) -> list[Case]:
    query = select(cases.c.record).where(cases.c.agent == agent, cases.c.case_set == case_set)
    # By digest, so that the first so many are a fair sample of a file that is sorted.
    return sorted(await connection.scalars(query), key=lambda case: digest(case.id))


async def choose(connection: AsyncConnection, agent: AgentState, tenant: str) -> list[Case]:
    """The file's cases, the kept runs, then the newest reserved units that have a right answer."""
    definition = agent.definition
    limit = definition.evaluation.max_cases
    chosen = await from_set(connection, definition.agent, agent.case_set) if agent.case_set else []
    chosen += await kept_runs.cases(connection, definition.agent, tenant, limit)
    if len(chosen) < limit and definition.answer_key:
        answered = await reserved(connection, agent, tenant, definition.answer_key.feedback)
        found = await stored.observe(connection, answered[: limit - len(chosen)])
        live = (run_cases.case_of(seen.with_answer(definition)) for seen in found)
        chosen += (case for case in live if case.expected is not None)
    return chosen[:limit]


async def reserved(
    connection: AsyncConnection, agent: AgentState, tenant: str, feedback_name: str
) -> list[Run]:
    """Of each reserved unit, its newest run that has this feedback and its whole input."""
    limit = agent.definition.evaluation.max_cases
    found = await run_cases.reserved(
        connection,
        agent.definition,
        agent.reserved_since,
        tenant=tenant,
        feedback_name=feedback_name,
        limit=_RUNS_PER_CASE * limit,
    )
    by_unit: dict[str, Run] = {}
    for run in found:
        if run_cases.can_rerun(run):
            by_unit.setdefault(run.unit or run.id, run)
    chosen = list(by_unit.values())[:limit]
    erased = await citations.cite(connection, agent.definition.agent, (run.id for run in chosen))
    return [run for run in chosen if run.id not in erased]
