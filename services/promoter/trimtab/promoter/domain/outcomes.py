"""What can happen to a proposal, whether the gate or a person decides it."""

from collections.abc import Iterable
from typing import Any, Literal

from trimtab.evidence import budget
from trimtab.evidence.sequential import Tally
from trimtab.promoter.domain.strategy_state import GATE, StrategyState
from trimtab.promoter.records import Change, ExperimentState
from trimtab.schemas.commands import Actor
from trimtab.schemas.evidence import Flag
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.quantities import fraction


def hold(state: StrategyState, proposal: Proposal, reason: str, holds: Iterable[Flag] = ()) -> None:
    """Hand the proposal to a person."""
    state.move(proposal, Phase.WAITING, reason, holds=tuple(holds), approval=None, consents=())
    state.decide("held", reason, proposal, actor=GATE)


def reject(state: StrategyState, proposal: Proposal, reason: str, actor: Actor) -> None:
    state.move(proposal, Phase.REJECTED, reason)
    state.decide("rejected", reason, proposal, actor=actor)


def supersede(state: StrategyState, proposals: Iterable[Proposal], reason: str) -> None:
    for proposal in proposals:
        state.move(proposal, Phase.SUPERSEDED, reason)
        state.decide("superseded", reason, proposal, actor=GATE)
        if proposal.id == state.lineage.file_proposal:
            # Nobody judged the file's edit, so the next `apply` proposes it again.
            state.update(declared="", file_proposal=None)


def keep(state: StrategyState, reason: str) -> None:
    """End the watch, if there is one, with its version still active."""
    experiment = state.lineage.experiment
    if experiment and experiment.stage == "watch":
        proposal = state.move(state.proposals[experiment.proposal], Phase.KEPT, reason)
        state.decide("kept", reason, proposal, actor=GATE)


def end_outdated_watch(state: StrategyState) -> None:
    """End a watch whose holdback is on a version that the agent file now rules out."""
    experiment = state.lineage.experiment
    if (
        experiment
        and experiment.stage == "watch"
        and (faults := state.new_faults(experiment.other))
    ):
        keep(state, f"Its watch ended early, since version {experiment.other} {faults[0]}")


def activate(state: StrategyState, proposal: Proposal, reason: str, actor: Actor) -> None:
    """Serve the proposal's version, and watch it where there is an objective to watch by."""
    proposal = state.proposals[proposal.id]
    keep(state, f"Its watch ended early, for version {proposal.version}.")
    rivals = [other for other in state.open_proposals() if other.id != proposal.id]
    supersede(state, rivals, f"Version {proposal.version} has replaced its parent.")

    holdback = fraction(state.plan.watch.holdback) if state.definition.objective else 0
    if holdback and (faults := state.faults(proposal.parent)):
        holdback = 0
        reason += f" It has no watch, since version {proposal.parent} {faults[0]}"
    state.move(proposal, Phase.WATCH if holdback else Phase.KEPT, reason, holds=())
    state.mark(proposal.parent, "retired")
    state.mark(proposal.version, "active")
    state.serve(
        active=proposal.version,
        attempts=0,
        budget=budget.Budget(),
        carried={} if proposal.approval else _carried(state, proposal),
        carried_by_parent=state.lineage.carried,
        withdrawn=tuple(
            h for h in state.lineage.withdrawn if h != state.versions[proposal.version].gist
        ),
    )
    if holdback:
        start_experiment(state, proposal, "watch", 1 - holdback, budget.alpha(0))
    override = proposal.approval.override if proposal.approval else None
    state.decide(
        "activated", reason, proposal, actor=actor, previous=proposal.parent, override=override
    )


def roll_back(state: StrategyState, target: int, reason: str, actor: Actor) -> None:
    """Serve an earlier version. Learners may not propose the withdrawn content again."""
    leaving, lineage = state.active, state.lineage
    supersede(
        state, state.open_proposals(), f"Its parent, version {leaving.number}, was rolled back."
    )
    facts: dict[str, Any] = {"version": target, "previous": leaving.number, "actor": actor}
    proposal = state.proposals.get(leaving.proposal or "")
    if proposal and proposal.phase is not Phase.ROLLED_BACK:
        state.move(proposal, Phase.ROLLED_BACK, reason)
    state.mark(leaving.number, "retired")
    state.mark(target, "active")
    restored = state.versions[target].gist
    state.serve(
        active=target,
        carried=lineage.carried_by_parent if actor == GATE else {},
        withdrawn=tuple(h for h in (*lineage.withdrawn, leaving.gist) if h != restored),
    )
    state.decide("rolled_back", reason, proposal, **facts)


def start_experiment(
    state: StrategyState,
    proposal: Proposal,
    stage: Literal["canary", "watch"],
    share: float,
    alpha: float,
) -> None:
    experiment = ExperimentState(
        id=state.trigger.new_id(),
        stage=stage,
        proposal=proposal.id,
        other=Change.of(proposal).arms["candidate" if stage == "canary" else "control"],
        share=share,
        alpha=alpha,
        started_at=state.now,
        cursor=None,
        tally=Tally(),
    )
    state.serve(experiment=experiment)


def _carried(state: StrategyState, proposal: Proposal) -> dict[str, float]:
    """Each guardrail against the last approved version, by the last stage that measured it."""
    ratios = {
        contrast.verifier: contrast.candidate / contrast.control
        for evidence in proposal.evidence.values()
        for contrast in evidence.contrasts
        if not contrast.objective and contrast.control and contrast.candidate is not None
    }
    carried = state.lineage.carried
    return carried | {n: carried.get(n, 1.0) * ratio for n, ratio in ratios.items() if ratio >= 0}
