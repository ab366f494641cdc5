"""Commands that add evaluation cases: from a file, or by keeping a run."""

from msgspec import json, structs

from trimtab.learner.queries import mining
from trimtab.ledger.columns import insert_many
from trimtab.promoter import tables
from trimtab.promoter.commands.lookup import applied_agent
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.promoter.repository.unit_of_work import UnitOfWork
from trimtab.runstore import kept_runs, run_cases
from trimtab.runstore import runs as stored
from trimtab.schemas import limits
from trimtab.schemas.commands import AddCases, KeepRun


async def add(uow: UnitOfWork, command: AddCases) -> None:
    shared = {"agent": command.agent, "case_set": command.case_set}
    if rows := [{**shared, "id": case.id, "record": case} for case in command.cases]:
        await uow.execute(insert_many(tables.cases, rows).on_conflict_do_nothing())


async def keep(uow: UnitOfWork, command: KeepRun) -> None:
    connection, definition = uow.connection, (await applied_agent(uow, command.agent)).definition
    await kept_runs.exclude_others(connection, command.agent)
    found = await stored.find(connection, command.run, command.agent)
    if not found:
        raise RefusalError(f"{command.agent} has no run {command.run}.")
    [seen] = await stored.observe(connection, found)
    run = seen.run
    await uow.cite(run.agent, [run.id])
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
    await run_cases.keep(connection, run, case, uow.trigger.now)
    reason = f"The run {run.id} is a case from now on, and no learner will read it."
    await uow.record([uow.trigger.decision("run_kept", run.agent, reason, tenant=run.tenant)])
