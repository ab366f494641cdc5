"""What a new definition does to an agent's strategies."""

from typing import Any

from trimtab.content.values import squeezed
from trimtab.kinds import KINDS, filed
from trimtab.kinds.guards import check_content
from trimtab.promoter.domain import gate, outcomes, proposals
from trimtab.promoter.domain.strategy_state import RefusalError, StrategyState
from trimtab.schemas.definition import Definition, Strategy
from trimtab.schemas.fields import SHARED
from trimtab.schemas.hashing import digest
from trimtab.schemas.proposals import Candidate, Phase


def create(state: StrategyState, reason: str = "It is the agent file's content.") -> None:
    """Activate the file's content as version 1. It is the baseline, so no gate applies."""
    content = state.declared.content
    version = state.add_version(
        parent=None,
        hash=digest(content),
        content=content,
        author=state.trigger.actor.name,
        summary="First version",
        reason=reason,
        status="active",
    )
    state.serve(active=version.number, declared=version.hash)
    state.decide("created", reason, version=version.number)


def remove(
    state: StrategyState, reason: str = "The agent file no longer has this strategy."
) -> None:
    """Stop serving the strategy. Its versions stay, and serve again if the file takes it back."""
    outcomes.keep(state, reason)
    outcomes.supersede(state, state.open_proposals(), reason)
    state.serve(removed=True)
    state.decide("removed", reason, previous=state.lineage.active)


def update(state: StrategyState, old: Definition, active_content: Any) -> None:
    """Bring a strategy that already has versions in line with the definition.

    The file is compared with itself as last applied, never with the active version, so applying
    it again leaves what was learned alone.
    """
    name, declared = state.lineage.strategy, state.declared
    if declared.kind != state.lineage.kind:
        raise RefusalError(
            f'The strategy "{name}" has versions of the kind {state.lineage.kind}, so it cannot '
            f"become a {declared.kind}. Give the new one another name."
        )
    if state.lineage.removed:
        state.serve(removed=False)
        state.decide(
            "created", "The agent file has this strategy again.", version=state.lineage.active
        )

    before = old.strategies.get(name)
    redeclared = before is not None and _contract(before) != _contract(declared)
    if redeclared:
        outcomes.supersede(state, state.open_proposals(), "The strategy's declaration has changed.")
    outcomes.end_outdated_watch(state)
    review_open(state, old)
    if state.lineage.tenant != SHARED:  # The file's text is the shared lineage's alone.
        return

    returned = before is None and name in state.definition.strategies
    ruled_out = (redeclared or returned) and check_content(active_content, declared)
    if ruled_out or digest(declared.content) != state.lineage.declared:
        _propose_file(state, active_content, before.content if before else None)


def _propose_file(state: StrategyState, active_content: Any, last_applied: Any) -> None:
    content = state.declared.content
    content_hash = digest(content)
    stale = [p for p in state.open_proposals() if p.id == state.lineage.file_proposal]
    outcomes.supersede(state, stale, "The agent file has changed again.")
    proposal = next((p for p in state.open_proposals() if p.hash == content_hash), None)
    # An exported file leaves out the examples that were learned from runs.
    exported = filed.stands_for(state.kind, content, active_content, last_applied)
    if proposal is None and not exported and squeezed(content) != squeezed(active_content):
        candidate = Candidate(
            strategy=state.lineage.strategy, content=content, rationale="The agent file was edited."
        )
        proposal = proposals.propose(
            state, state.trigger.new_id(), candidate, active_content, "file"
        )
    state.update(declared=content_hash, file_proposal=proposal.id if proposal else None)


def review_open(state: StrategyState, old: Definition) -> None:
    """Restart the evaluations and the experiment whose measures or plan have changed."""
    plan = proposals.stages(state)
    remeasured = _measurement(old) != _measurement(state.definition)
    reason = "The objective, a verifier or the way of approval has changed."
    experiment = state.lineage.experiment
    if experiment and remeasured:
        proposal = state.proposals[experiment.proposal]
        approved = experiment.stage == "watch" or proposal.approval is not None
        if state.definition.objective is None:
            outcomes.keep(state, "The agent no longer has an objective to watch by.")
        elif approved:
            # A new salt and an empty tally; a person's consent to the experiment still holds.
            stage, share, alpha = experiment.stage, experiment.share, experiment.alpha
            outcomes.start_experiment(state, proposal, stage, share, alpha)
            earlier = {s: found for s, found in proposal.evidence.items() if s != stage}
            state.amend(proposal, evidence=earlier)
            state.decide("restarted", reason, proposal)
    for proposal in state.open_proposals():
        if proposal.phase is Phase.CANARY and proposal.approval and state.definition.objective:
            state.amend(proposal, plan=plan)
        elif remeasured or proposal.plan != plan:
            state.move(proposal, Phase.EVALUATING, "", plan=plan, holds=gate.guard_holds(proposal))
            state.amend(proposal, evidence={}, evaluation=None, approval=None, consents=())
            state.decide("restarted", reason, proposal)


def _contract(strategy: Strategy) -> object:
    """The parts of a declaration that the guards check a candidate against."""
    shape = KINDS[strategy.kind].shape(strategy.content)
    measured_by = strategy.verifier, strategy.agrees_with
    held_to = sorted(strategy.variables), strategy.protected, strategy.examples_from_runs
    return held_to, shape, measured_by


def _measurement(definition: Definition) -> object:
    objective = definition.objective
    aim = objective and (objective.optimize_for, objective.no_worse)
    return aim, definition.gated_verifiers, definition.window
