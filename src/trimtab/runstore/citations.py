"""Citations: the runs that proposals, versions, cases and drifts rest on. They never expire."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger import erasures as erasure_log
from trimtab.ledger.columns import among, insert_many
from trimtab.runstore.erasure import covers
from trimtab.runstore.runs import RunKey, of_runs
from trimtab.runstore.tables import citation_erasures, citations, evaluation_cases, kept_runs, runs
from trimtab.schemas.erasures import Erasure
from trimtab.schemas.hashing import digest


async def cite(connection: AsyncConnection, agent: str, run_ids: Iterable[str]) -> set[str]:
    """Cite these runs. Returns those that an erasure covers, whose content must not be copied."""
    if not (keys := {RunKey(run_id, agent) for run_id in run_ids}):
        return set()
    erased = exists().where(covers(citation_erasures))
    query = select(runs.c.id, erased).where(of_runs(runs, keys), runs.c.status.is_not(None))
    rows = [
        {"agent": agent, "run_id": run_id, "case": digest(run_id), "erased": is_erased}
        for run_id, is_erased in await connection.execute(query)
    ]
    if rows:
        await connection.execute(insert_many(citations, rows).on_conflict_do_nothing())
    return {row["run_id"] for row in rows if row["erased"]}


async def erase(
    connection: AsyncConnection, erasure: Erasure, evaluations: Collection[str]
) -> set[str]:
    """Mark the cited runs that an erasure covers, and return their ids.

    The cases that were made from them are deleted: kept ones, and those of these evaluations.
    """
    await erasure_log.note(connection, citation_erasures, erasure)
    covered = exists().where(
        runs.c.id == citations.c.run_id,
        runs.c.agent == citations.c.agent,
        citation_erasures.c.id == erasure.id,
        covers(citation_erasures),
    )
    mark = update(citations).where(citations.c.agent == erasure.agent, covered).values(erased=True)
    gone: set[str] = set(await connection.scalars(mark.returning(citations.c.run_id)))
    if gone:
        keys = [RunKey(run_id, erasure.agent) for run_id in gone]
        await connection.execute(delete(kept_runs).where(of_runs(kept_runs, keys)))
        await connection.execute(
            delete(evaluation_cases).where(
                among([evaluation_cases.c.evaluation], [(each,) for each in evaluations]),
                among([evaluation_cases.c.id], [(digest(run_id),) for run_id in gone]),
            )
        )
    await erasure_log.finish(connection, citation_erasures, erasure.id)
    return gone


async def has_erased(connection: AsyncConnection, erasure_id: str) -> bool:
    return await erasure_log.is_finished(connection, citation_erasures, erasure_id)
