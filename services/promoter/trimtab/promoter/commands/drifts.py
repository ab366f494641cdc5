"""Records the start, the end and the acceptance of drift."""

from msgspec import structs

from trimtab.promoter import tables
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.promoter.queries import proposals
from trimtab.promoter.repository.unit_of_work import UnitOfWork
from trimtab.runstore import citations
from trimtab.schemas import commands
from trimtab.schemas.decisions import DecisionKind
from trimtab.schemas.proposals import Drift


async def report(uow: UnitOfWork, drift: Drift) -> None:
    await citations.cite(uow.connection, drift.agent, drift.sample_runs)
    await uow.put(tables.drifts, drift)
    fall = f"{drift.verifier} went from {drift.before:.3g} to {drift.after:.3g}"
    if drift.mix:
        reason = f"{fall}, because the mix has shifted: {drift.mix}. That is not drift."
        await _record_drift(uow, "mix_shifted", reason, drift)
    elif drift.ended_at:
        await _record_drift(uow, "drift_ended", f"The drift in which {fall} is over.", drift)
    else:
        await _record_drift(uow, "drift_started", f"{fall}, with no change of version.", drift)


async def accept(uow: UnitOfWork, command: commands.AcceptDrift) -> None:
    found = await proposals.drifts(uow.connection, agent=command.agent, id_prefix=command.drift)
    drift = next((drift for drift in found if drift.id == command.drift), None)
    if drift is None or drift.ended_at:
        raise RefusalError(f"{command.agent} has no open drift {command.drift}.")
    drift = structs.replace(drift, ended_at=uow.trigger.now)
    await uow.put(tables.drifts, drift)
    reason = command.reason or f"The new level of {drift.verifier} is the baseline from now on."
    await _record_drift(uow, "drift_accepted", reason, drift)


async def _record_drift(uow: UnitOfWork, kind: DecisionKind, reason: str, drift: Drift) -> None:
    decision = uow.trigger.decision(kind, drift.agent, reason, tenant=drift.tenant, drift=drift)
    await uow.record([decision])
