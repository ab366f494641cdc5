"""Keeps tenants' lineages in step with the shared ones."""

from collections.abc import Iterable

from msgspec import structs

from trimtab.kinds.guards import check_content
from trimtab.promoter.domain import tenancy
from trimtab.promoter.domain.strategy_state import RefusalError, StrategyState
from trimtab.promoter.queries import agents, tenants
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState, Lineage
from trimtab.promoter.repository.state import Ledger
from trimtab.schemas.fields import SHARED
from trimtab.schemas.proposals import Candidate
from trimtab.schemas.runs import Run
from trimtab.schemas.versions import Version


async def fork(ledger: Ledger, state: AgentState, candidate: Candidate) -> Candidate:
    """On a tenant's first proposal, start its lineage. Returns the candidate as one of that."""
    key = LineageKey(state.definition.agent, candidate.strategy, candidate.tenant)
    if key.tenant == SHARED or not state.definition.declares(key.strategy):
        return candidate
    tenancy.check_allowed(state.definition, key.strategy)
    if await agents.lineage(ledger.connection, key):
        return candidate
    shared = await _shared(ledger, key)
    if candidate.parent not in (None, shared.number):
        raise RefusalError(
            f"The candidate was made from version {candidate.parent}, "
            f"but the shared version {shared.number} is active now."
        )
    now = ledger.trigger.now
    empty = Lineage(**key._asdict(), kind=shared.kind, active=0, epoch=0, changed_at=now)
    strategy_state = await ledger.load(state, empty)
    tenancy.follow(strategy_state, shared, "The tenant's versions start from the shared one.")
    await ledger.save(strategy_state)
    return structs.replace(candidate, parent=None)


async def check_sources(ledger: Ledger, strategy_state: StrategyState, runs: Iterable[Run]) -> None:
    """A learner cannot read another tenant's runs, but a proposal can come from anywhere."""
    allowed = await tenants.sources(
        ledger.connection, strategy_state.definition, LineageKey.of(strategy_state.lineage)
    )
    if stray := next((run for run in runs if not allowed.admit(run.tenant)), None):
        raise RefusalError(f"The run {stray.id} is of a tenant that may not feed this version.")


async def catch_up(ledger: Ledger, strategy_state: StrategyState) -> None:
    """Bring a tenant's copy of the shared version up to date, where it is served."""
    if strategy_state.lineage.serves_base and not strategy_state.lineage.removed:
        key = LineageKey.of(strategy_state.lineage)
        shared = await agents.lineage(ledger.connection, key._replace(tenant=SHARED))
        assert shared is not None
        tenancy.catch_up(strategy_state, await _shared(ledger, key), shared.withdrawn)


async def lead(ledger: Ledger, state: AgentState, shared: Lineage) -> None:
    """Let every tenant that is served a copy from this lineage catch up with it."""
    if shared.tenant != SHARED or state.definition.tenancy == "shared":
        return
    for lineage in await agents.lineages(ledger.connection, shared.agent):
        if lineage.strategy == shared.strategy and lineage.serves_base:
            strategy_state = await ledger.load(state, lineage)
            await catch_up(ledger, strategy_state)
            await ledger.save(strategy_state)


async def drop_if_outgrown(ledger: Ledger, strategy_state: StrategyState, active: Version) -> None:
    """An override that the file now forbids, as for lack of protected text, stops serving."""
    if strategy_state.lineage.active != strategy_state.lineage.base and (
        problems := check_content(active.content, strategy_state.declared)
    ):
        reason = f"The tenant follows the shared version again: its own {problems[0].message}"
        tenancy.follow(strategy_state, await _shared(ledger, LineageKey.of(active)), reason)


async def _shared(ledger: Ledger, key: LineageKey) -> Version:
    version = await agents.version(ledger.connection, key._replace(tenant=SHARED))
    assert version is not None
    return version
