"""Notes the runs that the promoter's records rest on. Retention keeps those for ever."""

from collections.abc import Iterable

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.ledger.columns import insert_many
from trimtab.promoter import tables
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.runstore import tables as run_tables
from trimtab.runstore.erasure import covers
from trimtab.runstore.runs import RunKey, of_runs
from trimtab.runstore.tables import runs
from trimtab.schemas.hashing import digest


async def cite(connection: AsyncConnection, agent: str, run_ids: Iterable[str]) -> set[str]:
    """Returns those that an erasure covers, whose content must not be copied."""
    if not (keys := {RunKey(run_id, agent) for run_id in run_ids}):
        return set()
    erased = exists().where(covers(tables.erasures))
    query = select(runs.c.id, erased).where(of_runs(runs, keys), runs.c.status.is_not(None))
    rows = [
        {"agent": agent, "run_id": run_id, "case": digest(run_id), "erased": is_erased}
        for run_id, is_erased in await connection.execute(query)
    ]
    if rows:
        await connection.execute(insert_many(run_tables.citations, rows).on_conflict_do_nothing())
    return {row["run_id"] for row in rows if row["erased"]}


async def cite_or_refuse(connection: AsyncConnection, agent: str, run_ids: Iterable[str]) -> None:
    if erased := await cite(connection, agent, run_ids):
        raise RefusalError(f"The run {min(erased)} has been erased, so nothing may come from it.")
