"""Assembles views from the ledger."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.evidence import budget, incidence
from trimtab.kinds.diff import Line, diff
from trimtab.learner.queries import failures, windows
from trimtab.ledger.scope import Scope
from trimtab.operations import lookup
from trimtab.operations.reports import views
from trimtab.operations.reports.comparisons import comparisons
from trimtab.promoter.queries import agents, proposals
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState
from trimtab.runstore import runs
from trimtab.schemas.proposals import Proposal
from trimtab.schemas.runs import Run
from trimtab.schemas.versions import Version
from trimtab.scorer.queries import instances


async def run_views(
    connection: AsyncConnection, found: Sequence[Run], *, steps: bool = False
) -> list[views.RunView]:
    observed = await runs.observe(connection, found, steps=steps)
    return [
        views.RunView(
            id=seen.run.id,
            agent=seen.run.agent,
            status=seen.run.status,
            started_at=seen.run.started_at,
            input=seen.run.input,
            output=seen.run.output,
            error=seen.run.error,
            versions=seen.run.versions,
            scores=seen.scores,
            comparison=comparison,
            feedback=() if seen.run.replay_of else seen.feedback,
            steps=seen.steps,
            record=seen.run,
        )
        for seen, comparison in zip(observed, await comparisons(connection, observed), strict=True)
    ]


async def proposal_view(connection: AsyncConnection, proposal: Proposal) -> views.ProposalView:
    key = LineageKey.of(proposal)
    lineage = await agents.lineage(connection, key)
    left, now = lineage.budget_left if lineage else budget.Budget(), datetime.now(UTC)
    return views.ProposalView(
        proposal=proposal,
        status=proposal.phase.status,
        seal=proposal.seal,
        diff=await changes(connection, await lookup.version(connection, key, proposal.version)),
        budget=views.Budget(
            attempts=lineage.attempts if lineage else 0,
            # The budget refills by the second, which would show as noise in the last digits.
            remaining=round(left.remaining(now), 4),
            next_alpha=left.alpha(now),
        ),
        decisions=await proposals.decisions(connection, version=(key, proposal.version)),
    )


async def changes(
    connection: AsyncConnection, version: Version, since: int | None = None
) -> list[Line]:
    """A version's diff from another, by default its parent. Empty if content was not stored."""
    base = version.parent if since is None else since
    if version.content is None:
        return []
    if base is None:
        return diff("" if isinstance(version.content, str) else {}, version.content)
    earlier = await lookup.version(connection, LineageKey.of(version), base)
    return diff(earlier.content, version.content)


async def why(connection: AsyncConnection, version: Version) -> views.Why:
    key = LineageKey.of(version)
    proposal = await proposals.proposal(connection, version.proposal) if version.proposal else None
    standings = await windows.standings(connection, key)
    return views.Why(
        version=version,
        diff=await changes(connection, version),
        source_runs=proposal.source_runs if proposal else (),
        evidence=tuple(proposal.evidence.values()) if proposal else (),
        decisions=await proposals.decisions(connection, version=(key, version.number)),
        scores=[standing for standing in standings if standing.version == version.number],
        parent_scores=[standing for standing in standings if standing.version == version.parent],
        failure_groups=await _group_changes(connection, proposal) if proposal else [],
    )


async def _group_changes(
    connection: AsyncConnection, proposal: Proposal
) -> list[views.GroupChange]:
    counted = {g.id: g.versions for g in await failures.groups(connection, LineageKey.of(proposal))}
    changes = []
    for finding in proposal.findings:
        if finding.group:
            versions = counted.get(finding.group, {})
            before, after = versions.get(proposal.parent), versions.get(proposal.version)
            changes.append(
                views.GroupChange(
                    group=finding.group,
                    description=finding.text,
                    before=before,
                    after=after,
                    trend=incidence.trend(before, after) if before and after else None,
                )
            )
    return changes


async def agent_view(
    connection: AsyncConnection, state: AgentState, scope: Scope
) -> views.AgentView:
    definition = state.definition
    name = definition.agent
    unsettled = await proposals.proposals(connection, agent=name, phases=proposals.UNSETTLED)
    strategies = []
    lineages = await agents.lineages(connection, name)
    reporting = await instances.reporting(connection, name, datetime.now(UTC), scope)
    for lineage in lineages:
        if definition.declares(lineage.strategy) and scope.has(lineage):
            key, learner = LineageKey.of(lineage), definition.learner(lineage.strategy)
            strategies.append(
                views.StrategyView(
                    strategy=lineage.strategy,
                    tenant=lineage.tenant,
                    kind=lineage.kind,
                    active=lineage.active,
                    epoch=lineage.epoch,
                    approval=definition.plan(lineage.strategy).approval,
                    learner=learner.use if learner else None,
                    last_lesson=await windows.last_lesson(connection, key),
                    proposals=[p for p in unsettled if LineageKey.of(p) == key],
                )
            )
    return views.AgentView(
        agent=name,
        revision=state.revision,
        frozen=state.frozen or await agents.all_frozen(connection),
        objective=definition.objective.optimize_for if definition.objective else None,
        strategies=strategies,
        instances=instances.with_states(reporting, lineages),
    )
