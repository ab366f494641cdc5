"""What a new definition does to an agent's strategies."""

from typing import Any

from trimtab.promoter.core import gate, outcomes, proposing
from trimtab.promoter.core.turn import RefusalError, Turn
from trimtab.schemas.definition import Definition, Strategy
from trimtab.schemas.fields import SHARED
from trimtab.schemas.hashing import digest
from trimtab.schemas.proposals import Candidate, Phase
from trimtab.strategies import prompt, provenance
from trimtab.strategies.guards import check_content
from trimtab.strategies.values import squeezed


def create(turn: Turn, reason: str = "It is the agent file's content.") -> None:
    """Activate the file's content as version 1. It is the baseline, so no gate applies."""
    content = turn.declared.content
    version = turn.add_version(
        parent=None,
        hash=digest(content),
        content=content,
        author=turn.occasion.actor.name,
        summary="First version",
        reason=reason,
        status="active",
    )
    turn.serve(active=version.number, declared=version.hash)
    turn.decide("created", reason, version=version.number)


def remove(turn: Turn, reason: str = "The agent file no longer has this strategy.") -> None:
    """Stop serving the strategy. Its versions stay, and serve again if the file takes it back."""
    outcomes.keep(turn, reason)
    outcomes.supersede(turn, turn.open_proposals(), reason)
    turn.serve(removed=True)
    turn.decide("removed", reason, previous=turn.lineage.active)


def update(turn: Turn, old: Definition, active_content: Any) -> None:
    """Bring a strategy that already has versions in line with the definition.

    The file is compared with itself as last applied, never with the active version, so applying
    it again leaves what was learned alone.
    """
    name, declared = turn.lineage.strategy, turn.declared
    if declared.kind != turn.lineage.kind:
        raise RefusalError(
            f'The strategy "{name}" has versions of the kind {turn.lineage.kind}, so it cannot '
            f"become a {declared.kind}. Give the new one another name."
        )
    if turn.lineage.removed:
        turn.serve(removed=False)
        turn.decide(
            "created", "The agent file has this strategy again.", version=turn.lineage.active
        )

    before = old.strategies.get(name)
    redeclared = before is not None and _contract(before) != _contract(declared)
    if redeclared:
        outcomes.supersede(turn, turn.open_proposals(), "The strategy's declaration has changed.")
    outcomes.end_outdated_watch(turn)
    review_open(turn, old)
    if turn.lineage.tenant != SHARED:  # The file's text is the shared lineage's alone.
        return

    returned = before is None and name in turn.definition.strategies
    outgrown = (redeclared or returned) and check_content(active_content, declared)
    if outgrown or digest(declared.content) != turn.lineage.declared:
        _propose_file(turn, active_content, before.content if before else None)


def _propose_file(turn: Turn, active_content: Any, last_applied: Any) -> None:
    content = turn.declared.content
    content_hash = digest(content)
    stale = [p for p in turn.open_proposals() if p.id == turn.lineage.file_proposal]
    outcomes.supersede(turn, stale, "The agent file has changed again.")
    proposal = next((p for p in turn.open_proposals() if p.hash == content_hash), None)
    # An exported file leaves out the examples that were learned from runs.
    exported = provenance.stands_for(content, active_content, last_applied)
    if proposal is None and not exported and squeezed(content) != squeezed(active_content):
        candidate = Candidate(
            strategy=turn.lineage.strategy, content=content, rationale="The agent file was edited."
        )
        proposal = proposing.propose(
            turn, turn.occasion.new_id(), candidate, active_content, "file"
        )
    turn.update(declared=content_hash, file_proposal=proposal.id if proposal else None)


def review_open(turn: Turn, old: Definition) -> None:
    """Evidence stands only for the measures and the plan under which it was gathered."""
    plan = proposing.stages(turn)
    remeasured = _measurement(old) != _measurement(turn.definition)
    reason = "The objective, a verifier or the way of approval has changed."
    experiment = turn.lineage.experiment
    if experiment and remeasured:
        proposal = turn.proposals[experiment.proposal]
        approved = experiment.stage == "watch" or proposal.approval is not None
        if turn.definition.objective is None:
            outcomes.keep(turn, "The agent no longer has an objective to watch by.")
        elif approved:
            # A new salt and an empty tally; a person's consent to the experiment still holds.
            stage, share, alpha = experiment.stage, experiment.share, experiment.alpha
            outcomes.start_experiment(turn, proposal, stage, share, alpha)
            earlier = {s: found for s, found in proposal.evidence.items() if s != stage}
            turn.amend(proposal, evidence=earlier)
            turn.decide("restarted", reason, proposal)
    for proposal in turn.open_proposals():
        if proposal.phase is Phase.CANARY and proposal.approval and turn.definition.objective:
            turn.amend(proposal, plan=plan)
        elif remeasured or proposal.plan != plan:
            turn.move(proposal, Phase.EVALUATING, "", plan=plan, holds=gate.guard_holds(proposal))
            turn.amend(proposal, evidence={}, evaluation=None, approval=None, consents=())
            turn.decide("restarted", reason, proposal)


def _contract(strategy: Strategy) -> object:
    """What the guards hold a candidate to."""
    content: Any = strategy.content
    names = content["routes"] if strategy.kind == "routing" else content
    shape = prompt.form(content) if strategy.kind == "prompt" else sorted(names)
    measured_by = strategy.verifier, strategy.agrees_with
    held_to = sorted(strategy.variables), strategy.protected, strategy.examples_from_runs
    return held_to, shape, measured_by


def _measurement(definition: Definition) -> object:
    objective = definition.objective
    aim = objective and (objective.optimize_for, objective.no_worse)
    return aim, definition.gated_verifiers, definition.window
