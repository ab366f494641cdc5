"""Evaluations whose runs a person made. The scorer scores them, as it does an executor's."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import structs
from sqlalchemy import select

from trimtab.ledger.columns import among
from trimtab.privacy.capture import screened
from trimtab.promoter import tables
from trimtab.promoter.commands.lookup import applied_agent
from trimtab.promoter.domain import attached_evidence
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.promoter.evaluations import paired
from trimtab.promoter.queries import agents, proposals
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState, EvaluationState
from trimtab.promoter.repository.state import Ledger
from trimtab.runstore import tables as run_tables
from trimtab.schemas.cases import Case, CaseResult, coverage
from trimtab.schemas.commands import AddResults, Evaluate
from trimtab.schemas.definition import Definition
from trimtab.schemas.evidence import Evidence
from trimtab.schemas.proposals import Proposal
from trimtab.schemas.runs import Run, Served, Trial
from trimtab.schemas.tasks import trial_run_id
from trimtab.schemas.versions import Version


async def start(
    ledger: Ledger,
    definition: Definition,
    command: Evaluate,
    versions: tuple[Version, Version],
    cases: Sequence[Case],
) -> None:
    """Fix the cases. The results follow, and must be those of every case on just this content."""
    assert command.supplied
    control, candidate = versions
    whole = coverage(case.id for case in cases)
    if command.supplied.coverage != {control.hash: whole, candidate.hash: whole}:
        raise RefusalError(
            f"The results must be one for each of the {len(cases):,} cases on version "
            f"{control.number} ({control.hash}) and on version {candidate.number} "
            f"({candidate.hash}), and no others."
        )
    if command.supplied.attach:
        proposal = await _proposal(ledger, candidate)
        if reason := attached_evidence.obstacle(proposal, control.number):
            raise RefusalError(reason)
    await paired.record(
        ledger, definition, command.id, versions, cases, command.actor, command.supplied
    )


async def add_results(ledger: Ledger, command: AddResults) -> None:
    """Publish them as runs. Results for an evaluation that was refused, or is over, are dropped."""
    table = tables.evaluations
    awaited = table.c.id == command.evaluation, table.c.agent == command.agent, table.c.awaited
    state: EvaluationState | None = await ledger.connection.scalar(
        select(table.c.record).where(*awaited)
    )
    if not (state and state.supplied and state.requested_by):
        return
    if command.actor.name != state.requested_by.name:
        raise RefusalError("Only the person who asked for an evaluation may supply its results.")
    privacy = (await applied_agent(ledger, state.agent)).definition.privacy
    cases = await _cases(ledger, state, command.results)
    for arm, number in zip(paired.ARMS, (state.control, state.candidate), strict=True):
        version = await ledger.version(LineageKey.of(state), number)
        runs = (
            _run(result, cases[result.case], version, trial, ledger.trigger.now)
            for result in command.results
            if result.hash == version.hash and result.case in cases
            for trial in [Trial(evaluation=state.id, case=result.case, arm=arm)]
        )
        await ledger.publish(screened(run, privacy) for run in runs)


async def attach(
    ledger: Ledger, agent: AgentState, state: EvaluationState, evidence: Evidence
) -> str | None:
    """Put the evidence on its candidate's proposal, or say why that is no longer possible."""
    key = LineageKey.of(state)
    proposal = await _proposal(ledger, await ledger.version(key, state.candidate))
    if reason := attached_evidence.obstacle(proposal, state.control):
        return reason
    lineage = await agents.lineage(ledger.connection, key)
    assert lineage
    assert state.requested_by
    strategy_state = await ledger.load(agent, lineage)
    attached = structs.replace(evidence, attached_by=state.requested_by.label)
    attached_evidence.attach(strategy_state, proposal, state.id, attached)
    await ledger.save(strategy_state)
    return None


async def _proposal(ledger: Ledger, version: Version) -> Proposal:
    proposal = await proposals.proposal(ledger.connection, version.proposal or "")
    if proposal is None:
        raise RefusalError(f"Version {version.number} has no proposal to attach results to.")
    return proposal


async def _cases(
    ledger: Ledger, state: EvaluationState, results: Sequence[CaseResult]
) -> dict[str, Case]:
    table, keys = run_tables.evaluation_cases, {(state.id, result.case) for result in results}
    query = select(table.c.record).where(among([table.c.evaluation, table.c.id], keys))
    return {case.id: case for case in await ledger.connection.scalars(query)}


def _run(result: CaseResult, case: Case, version: Version, trial: Trial, now: datetime) -> Run:
    served = Served(version=version.number, hash=version.hash, tenant=version.tenant)
    return Run(
        id=trial_run_id(trial.evaluation, trial.arm, trial.case),
        agent=version.agent,
        tenant=version.tenant,
        status="succeeded" if result.error is None else "failed",
        started_at=now - timedelta(seconds=result.seconds or 0),
        ended_at=None if result.seconds is None else now,
        trigger="supplied",
        input=case.input,
        output=result.output,
        error=result.error,
        usage=result.usage,
        strategies={version.strategy: served},
        dry_run=True,
        trial=trial,
    )
