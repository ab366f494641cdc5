"""Keeps a run as a case, at a person's request."""

from msgspec import json, structs

from trimtab.learner.queries import mining
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.promoter.repository import citations
from trimtab.promoter.repository.state import Ledger
from trimtab.runstore import kept_runs, run_cases
from trimtab.runstore import runs as stored
from trimtab.runstore import tables as run_tables
from trimtab.schemas import limits
from trimtab.schemas.commands import KeepRun
from trimtab.schemas.definition import Definition


async def keep(ledger: Ledger, definition: Definition, command: KeepRun) -> None:
    connection = ledger.connection
    await kept_runs.exclude_others(connection, command.agent)
    found = await stored.find(connection, command.run, command.agent)
    if not found:
        raise RefusalError(f"{command.agent} has no run {command.run}.")
    [seen] = await stored.observe(connection, found)
    run = seen.run
    await citations.cite_or_refuse(connection, run.agent, [run.id])
    if run.trial:
        raise RefusalError("The run is part of an evaluation, not of the agent's own work.")
    if run.capture == "none":
        raise RefusalError("The run's input was not captured, so it cannot be run again.")
    if not run_cases.can_rerun(run):
        raise RefusalError("The run's input was cut to fit, so it cannot be run again.")
    if await mining.was_read(connection, definition, run):
        raise RefusalError("A learner has read this run, so it would flatter what was learned.")

    case = run_cases.case_of(seen.with_answer(definition))
    if command.expected is not None:
        case = structs.replace(case, expected=command.expected)
    if len(json.encode(case)) > limits.CASE_BYTES:
        raise RefusalError(f"A case may have at most {limits.CASE_BYTES:,} bytes.")
    place = {"agent": run.agent, "run_id": run.id, "tenant": run.tenant}
    await ledger.put(run_tables.kept_runs, case, **place, at=ledger.trigger.now)
    reason = f"The run {run.id} is a case from now on, and no learner will read it."
    await ledger.record([ledger.trigger.decision("run_kept", run.agent, reason, tenant=run.tenant)])
