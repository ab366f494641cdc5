"""Checks a candidate against the guards, and makes it a proposal."""

from collections.abc import Sequence
from typing import Any, Literal

from trimtab.content.problems import Problem
from trimtab.content.values import gist
from trimtab.kinds.diff import describe, diff
from trimtab.kinds.guards import WAIVABLE, guard, personal_data
from trimtab.privacy.capture import with_redacted_reasons
from trimtab.promoter.domain import outcomes
from trimtab.promoter.domain.strategy_state import GATE, RefusalError, StrategyState
from trimtab.schemas.evidence import Flag, Stage
from trimtab.schemas.hashing import digest
from trimtab.schemas.proposals import Candidate, Phase, Proposal

Source = Literal["learner", "person", "file"]

# Versions are kept for ever, so content that was refused for what it holds is not stored.
_NOT_STORED = {"personal_data", "quotes_a_run", "examples_from_runs", "too_large"}


def propose(
    state: StrategyState,
    proposal_id: str,
    candidate: Candidate,
    parent_content: Any,
    source: Source,
    *,
    sources: Sequence[str] = (),
    override: str | None = None,
    escalations: Sequence[Flag] = (),
) -> Proposal:
    """Record the candidate, and reject it at once if a guard objects.

    A person may waive some guards. An edit of the agent file has no way to say so, and those
    guards hold it for a person instead.
    """
    candidate = with_redacted_reasons(candidate, parent_content, state.definition.privacy)
    content_hash = digest(candidate.content)
    problems = _problems(state, candidate, content_hash, parent_content, sources)
    waivable = WAIVABLE if source == "file" or (source == "person" and override) else frozenset()
    blocking = [problem for problem in problems if problem.code not in waivable]
    withheld = any(problem.code in _NOT_STORED for problem in blocking)
    objections = tuple(Flag(code=p.code, message=p.message) for p in problems)

    author = state.trigger.actor.name
    summary = candidate.summary or describe(diff(parent_content, candidate.content))
    version = state.add_version(
        parent=state.lineage.active,
        hash=content_hash,
        content=None if withheld else candidate.content,
        author=author,
        summary=summary,
        reason=candidate.rationale,
        status="candidate",
        proposal=proposal_id,
    )
    proposal = state.proposals[proposal_id] = Proposal(
        id=proposal_id,
        agent=version.agent,
        strategy=version.strategy,
        tenant=version.tenant,
        version=version.number,
        parent=state.lineage.active,
        hash=content_hash,
        author=author,
        learned=source == "learner",
        summary=summary,
        rationale=candidate.rationale,
        findings=candidate.findings,
        confidence=candidate.confidence,
        source_runs=candidate.source_runs,
        plan=stages(state),
        phase=Phase.EVALUATING,
        objections=objections,
        holds=(*(() if override else objections), *escalations),
        created_at=state.now,
        updated_at=state.now,
    )
    state.decide("proposed", summary, proposal, override=override if problems else None)
    if blocking:
        reason = " ".join(problem.message for problem in blocking)
        if source == "person" and all(problem.code in WAIVABLE for problem in blocking):
            reason += " If that is meant, propose it again with an override."
        outcomes.reject(state, proposal, reason, GATE)
    return state.proposals[proposal_id]


def stages(state: StrategyState) -> tuple[Stage, ...]:
    """What a proposal must pass to be activated with no person. Empty where it cannot be."""
    plan = state.plan
    order: tuple[Stage, ...] = ("eval", "canary")
    return tuple(s for s in order if s in plan.evidence) if plan.approval == "auto" else ()


def _problems(
    state: StrategyState,
    candidate: Candidate,
    content_hash: str,
    parent_content: Any,
    sources: Sequence[str],
) -> list[Problem]:
    active = state.lineage.active
    if candidate.parent not in (None, active):
        raise RefusalError(
            f"The candidate was made from version {candidate.parent}, but {active} is active now."
        )
    for other in state.open_proposals():
        if other.hash == content_hash:
            raise RefusalError(f"The open proposal {other.id} already has this content.")
    problems = guard(
        state.definition, state.lineage.strategy, parent_content, candidate.content, sources=sources
    )
    if problems and problems[0].code == "identical":
        raise RefusalError(problems[0].message)
    if not state.declared.examples_from_runs:  # Nothing else may quote a run, even redacted.
        problems += (
            Problem(problem.code, f"The candidate {problem.message}")
            for problem in personal_data(candidate.redacted)
        )
    if gist(candidate.content) in state.lineage.withdrawn:
        problems.append(Problem("withdrawn", "The candidate's content was rolled back before."))
    return problems
