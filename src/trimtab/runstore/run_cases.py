"""Live runs as cases, and which of them no learner reads."""

from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger.pagination import Page, page
from trimtab.ledger.scope import Scope
from trimtab.plugins import Observation
from trimtab.promoter.records import AgentState
from trimtab.runstore import runs as stored
from trimtab.runstore.tables import kept_runs, runs
from trimtab.schemas.cases import Case
from trimtab.schemas.hashing import digest
from trimtab.schemas.quantities import fraction
from trimtab.schemas.runs import Run


class RunCase(Struct, frozen=True, kw_only=True):
    """A case is `held_out` if its unit is reserved, or a person has kept its run."""

    case: Case
    unit: str
    kept: bool
    held_out: bool


def case_of(seen: Observation) -> Case:
    run = seen.run
    return Case(
        id=digest(run.id), input=run.input, variables=variables_of(run), expected=seen.expected
    )


def variables_of(run: Run) -> dict[str, Any]:
    return {k: v for prompt in run.prompts.values() for k, v in prompt.variables.items()}


def can_rerun(run: Run) -> bool:
    return not {"input", "variables"} & set(run.truncated)


def is_reserved(state: AgentState) -> ColumnElement[bool]:
    """A condition on `runs`. Learners may have read what came before the reserve last grew."""
    drawn = runs.c.reserve_draw < fraction(state.definition.evaluation.reserve)
    return drawn & (runs.c.started_at >= state.reserved_since) if state.reserved_since else drawn


async def newest(
    connection: AsyncConnection,
    state: AgentState,
    scope: Scope,
    cursor: str | None,
    limit: int,
    *,
    only_held_out: bool,
) -> Page[RunCase]:
    kept = (kept_runs.c.agent == runs.c.agent) & (kept_runs.c.run_id == runs.c.id)
    held_out = is_reserved(state) | kept_runs.c.run_id.is_not(None)
    order = runs.c.started_at, runs.c.id
    columns: list[Any] = [
        runs.c.record,
        kept_runs.c.record.label("kept"),
        held_out.label("held_out"),
    ]
    query = (
        select(*order, *columns)
        .outerjoin(kept_runs, kept)
        .where(*scope.rows_of(runs), held_out if only_held_out else true())
        .where(runs.c.live | kept_runs.c.run_id.is_not(None), runs.c.has_content)
    )
    found = await page(connection, query, order, cursor, limit)
    rows = [row for row in found.items if can_rerun(row.record)]
    observed = await stored.observe(connection, [row.record for row in rows])
    cases = [
        RunCase(
            case=row.kept or case_of(seen.with_answer(state.definition)),
            unit=seen.run.unit or seen.run.id,
            kept=row.kept is not None,
            held_out=row.held_out,
        )
        for row, seen in zip(rows, observed, strict=True)
    ]
    return Page(cases, found.next)
