"""Carries out erasures, and keeps events that come later from bringing erased content back."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.ledger.locks import lock, share
from trimtab.llm.tables import SCORER
from trimtab.runstore import erasure
from trimtab.runstore.runs import RunKey
from trimtab.schemas.catalog import Event
from trimtab.schemas.decisions import Decision
from trimtab.schemas.runs import Feedback, Run, Trace
from trimtab.scorer.batch import Batch

_STORING = "scorer/storing"


async def admit(connection: AsyncConnection, events: Sequence[Event]) -> list[Event]:
    """Record new erasures, and leave out the traces and feedback of runs that one covers."""
    await share(connection, _STORING)
    for event in events:
        if isinstance(event, Decision) and event.erasure:
            await erasure.request(connection, event.erasure)
    keys = [RunKey(e.run_id, e.agent) if isinstance(e, Trace | Feedback) else None for e in events]
    erased = await erasure.covered(connection, {key for key in keys if key})
    return [event for event, key in zip(events, keys, strict=True) if key not in erased]


async def erase_late_runs(connection: AsyncConnection, events: Sequence[Event]) -> set[RunKey]:
    """Erase the runs, just stored, that arrived after the erasure that covers them."""
    arrived = {RunKey.of(event) for event in events if isinstance(event, Run)}
    late = await erasure.covered(connection, arrived)
    await erasure.erase(connection, late)
    return late


async def erase_again(engine: AsyncEngine, late: Collection[RunKey]) -> None:
    """Erase late runs a second time, after they are committed and before their offsets are.

    A batch that began earlier could not see them, and may be storing their traces or feedback.
    """
    if late:
        async with engine.begin() as connection:
            await lock(connection, _STORING)
            await erasure.erase(connection, late)


async def proceed(batch: Batch) -> bool:
    """Take one erasure a step further. Returns whether there was one."""
    if step := await erasure.proceed(batch.connection):
        batch.changed_agents.add(step.agent)
        if step.finished:
            # A judge's reply is kept by a digest of its question, which names no run.
            await batch.connection.execute(delete(SCORER.replies))
    return step is not None
