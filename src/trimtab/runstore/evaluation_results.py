"""Reads the cases of an offline evaluation, and the scores of its runs."""

from sqlalchemy import case, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.runstore.tables import evaluation_cases, runs, scores


async def case_ids(connection: AsyncConnection, evaluation: str) -> list[str]:
    query = select(evaluation_cases.c.id).filter_by(evaluation=evaluation)
    return list(await connection.scalars(query))


async def scores_by_run(
    connection: AsyncConnection, evaluation: str, verifier: str, *, failed: float
) -> dict[str, float]:
    """A run that did not succeed scores `failed`. One with no score is left out."""
    own = scores.c.run_id == runs.c.id, scores.c.agent == runs.c.agent
    score = select(scores.c.value).where(*own, scores.c.verifier == verifier).scalar_subquery()
    value = case((runs.c.status == "succeeded", score), else_=failed)
    rows = await connection.execute(select(runs.c.id, value).where(runs.c.evaluation == evaluation))
    return {run_id: found for run_id, found in rows if found is not None}
