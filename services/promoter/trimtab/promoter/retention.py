"""The promoter's part in erasure and in retention. Its decision sets the other services off."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from msgspec import structs
from sqlalchemy import delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from trimtab.kinds import provenance
from trimtab.ledger import cutoffs, erasures
from trimtab.ledger.columns import among
from trimtab.promoter import tables
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.promoter.queries import agents
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import Lineage
from trimtab.promoter.repository.state import Ledger
from trimtab.promoter.tables import decisions, inbox, versions
from trimtab.runstore import tables as run_tables
from trimtab.runstore.erasure import covers
from trimtab.runstore.tables import citations, runs
from trimtab.schemas.commands import Erase
from trimtab.schemas.erasures import Erasure
from trimtab.schemas.fields import SHARED
from trimtab.schemas.hashing import digest

_ERASED = "[erased]"


async def erase(ledger: Ledger, command: Erase) -> None:
    if command.actor.role != "admin":
        raise RefusalError("Only an admin may erase.")
    if command.unit is None and command.tenant == SHARED:
        raise RefusalError("Name the unit or the tenant to erase.")
    agent, connection = command.agent, ledger.connection
    erasure = Erasure(
        id=command.id, agent=agent, unit=command.unit, tenant=command.tenant, at=ledger.trigger.now
    )
    await erasures.note(connection, tables.erasures, erasure)
    rewritten = 0
    if gone := await _mark_citations(connection, erasure):
        await _erase_cases(connection, agent, gone)
        await _erase_rationales(ledger, agent, gone)
        for lineage in await agents.lineages(connection, agent):
            if lineage.kind in ("routing", "prompt"):
                rewritten += await _erase_examples(ledger, lineage, gone)
    await erasures.finish(connection, tables.erasures, erasure.id)
    whose = f"the unit {erasure.unit}" if erasure.unit else f"the tenant {erasure.tenant}"
    reason = f"The content of {whose} is erased, in {rewritten} version(s) too. {command.reason}"
    decision = ledger.trigger.decision(
        "erased", agent, reason.strip(), tenant=erasure.tenant, erasure=erasure
    )
    await ledger.record([decision])


async def _mark_citations(connection: AsyncConnection, erasure: Erasure) -> set[str]:
    covered = exists().where(
        runs.c.id == citations.c.run_id,
        runs.c.agent == citations.c.agent,
        tables.erasures.c.id == erasure.id,
        covers(tables.erasures),
    )
    statement = update(citations).where(citations.c.agent == erasure.agent, covered)
    return set(
        await connection.scalars(statement.values(erased=True).returning(citations.c.run_id))
    )


async def _erase_cases(connection: AsyncConnection, agent: str, gone: Collection[str]) -> None:
    kept, fixed = run_tables.kept_runs, run_tables.evaluation_cases
    keys = [(agent, run_id) for run_id in gone]
    await connection.execute(delete(kept).where(among([kept.c.agent, kept.c.run_id], keys)))
    ours = select(tables.evaluations.c.id).where(tables.evaluations.c.agent == agent)
    cases = among([fixed.c.id], [(digest(run_id),) for run_id in gone])
    await connection.execute(delete(fixed).where(fixed.c.evaluation.in_(ours), cases))


async def _erase_rationales(ledger: Ledger, agent: str, gone: set[str]) -> None:
    """A learner's reasons may retell the runs that it read."""
    query = select(tables.proposals.c.record).where(tables.proposals.c.agent == agent)
    for proposal in await ledger.connection.scalars(query):
        if gone.intersection(proposal.source_runs):
            bare = structs.replace(proposal, rationale=_ERASED, findings=())
            await ledger.put(tables.proposals, bare)
            which = LineageKey.of(proposal).matches(versions), versions.c.number == proposal.version
            await ledger.execute(update(versions).where(*which).values(reason=_ERASED))


async def _erase_examples(ledger: Ledger, lineage: Lineage, gone: set[str]) -> int:
    """Each version keeps its hash, which runs and approvals name. Returns how many changed."""
    key, changed = LineageKey.of(lineage), 0
    for listed in await agents.versions(ledger.connection, key):
        content = (await ledger.version(key, listed.number)).content
        if provenance.runs_in(content) & gone:
            statement = update(versions).values(content=provenance.without(content, gone))
            await ledger.execute(
                statement.where(key.matches(versions), versions.c.number == listed.number)
            )
            changed += 1
    if changed:
        epoch, now = lineage.epoch + 1, ledger.trigger.now
        lineage = structs.replace(lineage, epoch=epoch, erased_epoch=epoch, changed_at=now)
        await ledger.put(tables.lineages, lineage)
        await ledger.publish([await ledger.serving(lineage)])
    return changed


async def was_decided(connection: AsyncConnection, cause: str) -> bool:
    """The audit log remembers a request after the inbox has forgotten it."""
    return bool(await connection.scalar(select(exists().where(decisions.c.cause == cause))))


async def sweep(engine: AsyncEngine, keep: timedelta) -> bool:
    """Delete a batch of old ids that `was_decided` knows. Returns whether there are more."""
    old = inbox.c.created_at < datetime.now(UTC) - keep
    decided = exists().where(decisions.c.cause == inbox.c.id)
    async with engine.begin() as connection:
        return await cutoffs.delete_some(connection, inbox, old, decided) == cutoffs.BATCH
