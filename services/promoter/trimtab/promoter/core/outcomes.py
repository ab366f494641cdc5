"""The ways in which a proposal's path turns or ends, whoever decides it."""

from collections.abc import Iterable
from typing import Any, Literal

from trimtab.evidence import budget
from trimtab.evidence.sequential import Tally
from trimtab.promoter.core.turn import GATE, Turn
from trimtab.schemas.commands import Actor
from trimtab.schemas.evidence import Flag
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.quantities import fraction
from trimtab.store.records import ExperimentState


def hold(turn: Turn, proposal: Proposal, reason: str, holds: Iterable[Flag] = ()) -> None:
    """Hand the proposal to a person."""
    turn.move(proposal, Phase.WAITING, reason, holds=tuple(holds), approval=None, consents=())
    turn.decide("held", reason, proposal, actor=GATE)


def reject(turn: Turn, proposal: Proposal, reason: str, actor: Actor) -> None:
    turn.move(proposal, Phase.REJECTED, reason)
    turn.decide("rejected", reason, proposal, actor=actor)


def supersede(turn: Turn, proposals: Iterable[Proposal], reason: str) -> None:
    for proposal in proposals:
        turn.move(proposal, Phase.SUPERSEDED, reason)
        turn.decide("superseded", reason, proposal, actor=GATE)
        if proposal.id == turn.lineage.file_proposal:
            # Nobody judged the file's edit, so the next `apply` proposes it again.
            turn.update(declared="", file_proposal=None)


def keep(turn: Turn, reason: str) -> None:
    """End the watch, if there is one, with its version still active."""
    experiment = turn.lineage.experiment
    if experiment and experiment.stage == "watch":
        proposal = turn.move(turn.proposals[experiment.proposal], Phase.KEPT, reason)
        turn.decide("kept", reason, proposal, actor=GATE)


def end_outdated_watch(turn: Turn) -> None:
    """End a watch whose holdback is on a version that the agent file now rules out."""
    experiment = turn.lineage.experiment
    if experiment and experiment.stage == "watch" and (faults := turn.new_faults(experiment.other)):
        keep(turn, f"Its watch ended early, since version {experiment.other} {faults[0]}")


def activate(turn: Turn, proposal: Proposal, reason: str, actor: Actor) -> None:
    """Serve the proposal's version, and watch it where there is an objective to watch by."""
    proposal = turn.proposals[proposal.id]
    keep(turn, f"Its watch ended early, for version {proposal.version}.")
    rivals = [other for other in turn.open_proposals() if other.id != proposal.id]
    supersede(turn, rivals, f"Version {proposal.version} has replaced its parent.")

    holdback = fraction(turn.plan.watch.holdback) if turn.definition.objective else 0
    if holdback and (faults := turn.faults(proposal.parent)):
        holdback = 0
        reason += f" It has no watch, since version {proposal.parent} {faults[0]}"
    turn.move(proposal, Phase.WATCH if holdback else Phase.KEPT, reason, holds=())
    turn.mark(proposal.parent, "retired")
    turn.mark(proposal.version, "active")
    turn.serve(
        active=proposal.version,
        attempts=0,
        budget=budget.Budget(),
        carried={} if proposal.approval else _carried(turn, proposal),
        carried_by_parent=turn.lineage.carried,
        withdrawn=tuple(
            h for h in turn.lineage.withdrawn if h != turn.versions[proposal.version].gist
        ),
    )
    if holdback:
        start_experiment(turn, proposal, "watch", 1 - holdback, budget.alpha(0))
    override = proposal.approval.override if proposal.approval else None
    turn.decide(
        "activated", reason, proposal, actor=actor, previous=proposal.parent, override=override
    )


def roll_back(turn: Turn, target: int, reason: str, actor: Actor) -> None:
    """Serve an earlier version. Learners may not propose the withdrawn content again."""
    leaving, lineage = turn.active, turn.lineage
    supersede(
        turn, turn.open_proposals(), f"Its parent, version {leaving.number}, was rolled back."
    )
    facts: dict[str, Any] = {"version": target, "previous": leaving.number, "actor": actor}
    proposal = turn.proposals.get(leaving.proposal or "")
    if proposal and proposal.phase is not Phase.ROLLED_BACK:
        turn.move(proposal, Phase.ROLLED_BACK, reason)
    turn.mark(leaving.number, "retired")
    turn.mark(target, "active")
    restored = turn.versions[target].gist
    turn.serve(
        active=target,
        carried=lineage.carried_by_parent if actor == GATE else {},
        withdrawn=tuple(h for h in (*lineage.withdrawn, leaving.gist) if h != restored),
    )
    turn.decide("rolled_back", reason, proposal, **facts)


def start_experiment(
    turn: Turn, proposal: Proposal, stage: Literal["canary", "watch"], share: float, alpha: float
) -> None:
    experiment = ExperimentState(
        id=turn.occasion.new_id(),
        stage=stage,
        proposal=proposal.id,
        other=proposal.version if stage == "canary" else proposal.parent,
        share=share,
        alpha=alpha,
        started_at=turn.now,
        cursor=None,
        tally=Tally(),
    )
    turn.serve(experiment=experiment)


def _carried(turn: Turn, proposal: Proposal) -> dict[str, float]:
    """Each guardrail against the last approved version, by the last stage that measured it."""
    ratios = {
        contrast.verifier: contrast.candidate / contrast.control
        for evidence in proposal.evidence.values()
        for contrast in evidence.contrasts
        if not contrast.objective and contrast.control and contrast.candidate is not None
    }
    carried = turn.lineage.carried
    return carried | {n: carried.get(n, 1.0) * ratio for n, ratio in ratios.items() if ratio >= 0}
