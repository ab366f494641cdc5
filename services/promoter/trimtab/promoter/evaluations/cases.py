"""Chooses the cases for an evaluation."""

from typing import Any

from sqlalchemy import Select, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.promoter.records import AgentState
from trimtab.promoter.repository import citations
from trimtab.promoter.tables import cases
from trimtab.runstore import kept_runs, run_cases
from trimtab.runstore import runs as stored
from trimtab.runstore.tables import feedback, runs
from trimtab.schemas.cases import Case
from trimtab.schemas.fields import SHARED
from trimtab.schemas.hashing import digest
from trimtab.schemas.runs import Run

_RUNS_PER_CASE = 5


async def from_set(connection: AsyncConnection, agent: str, case_set: str) -> list[Case]:
    query = select(cases.c.record).where(cases.c.agent == agent, cases.c.case_set == case_set)
    # By digest, so that the first so many are a fair sample of a file that is sorted.
    return sorted(await connection.scalars(query), key=lambda case: digest(case.id))


async def choose(connection: AsyncConnection, state: AgentState, tenant: str) -> list[Case]:
    """The file's cases, the kept runs, then the newest reserved units that have a right answer."""
    definition = state.definition
    limit = definition.evaluation.max_cases
    chosen = await from_set(connection, definition.agent, state.case_set) if state.case_set else []
    chosen += await kept_runs.cases(connection, definition.agent, tenant, limit)
    if len(chosen) < limit and definition.answer_key:
        answered = await reserved(connection, state, tenant, definition.answer_key.feedback)
        found = await stored.observe(connection, answered[: limit - len(chosen)])
        live = (run_cases.case_of(seen.with_answer(definition)) for seen in found)
        chosen += (case for case in live if case.expected is not None)
    return chosen[:limit]


async def reserved(
    connection: AsyncConnection, state: AgentState, tenant: str, feedback_name: str
) -> list[Run]:
    """Of each reserved unit, its newest run that has this feedback and its whole input."""
    limit = state.definition.evaluation.max_cases
    query = _reserved(state, tenant, feedback_name).limit(_RUNS_PER_CASE * limit)
    by_unit: dict[str, Run] = {}
    for run in await connection.scalars(query):
        if run_cases.can_rerun(run):
            by_unit.setdefault(run.unit or run.id, run)
    chosen = list(by_unit.values())[:limit]
    erased = await citations.cite(connection, state.definition.agent, (run.id for run in chosen))
    return [run for run in chosen if run.id not in erased]


def _reserved(state: AgentState, tenant: str, feedback_name: str) -> Select[Any]:
    definition = state.definition
    answered = exists().where(
        feedback.c.run_id == runs.c.id,
        feedback.c.agent == runs.c.agent,
        feedback.c.name == feedback_name,
    )
    query = select(runs.c.record).where(
        runs.c.agent == definition.agent,
        runs.c.live,
        runs.c.has_content,
        run_cases.is_reserved(state),
        answered,
        kept_runs.not_kept(),
    )
    if tenant != SHARED:
        query = query.where(runs.c.tenant == tenant)
    return query.order_by(runs.c.started_at.desc())
