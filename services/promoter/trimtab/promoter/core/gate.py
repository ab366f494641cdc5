"""What the evidence decides, with no person asked."""

from datetime import datetime

from msgspec import structs

from trimtab.evidence import budget, sequential
from trimtab.promoter.core import outcomes
from trimtab.promoter.core.turn import GATE, Turn
from trimtab.schemas.evidence import Evidence, Flag
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.quantities import duration, fraction
from trimtab.skills.escalation import ESCALATION
from trimtab.store.records import ExperimentState
from trimtab.strategies.guards import WAIVABLE

# Flags that say only that the evidence is thin. Manual approval never needed any.
_THIN = {"too_few_cases"}
_UNTRUSTWORTHY = {"split", "coverage"}


def evaluation_alpha(turn: Turn, proposal: Proposal) -> float:
    """The last stage of the plan spends the budget; an earlier one is a screen at a fixed level."""
    return budget.alpha(turn.lineage.attempts if proposal.plan == ("eval",) else 0)


def await_cases(turn: Turn, proposal: Proposal, evidence: Evidence) -> None:
    """With too few cases, a plan that needs evaluation waits for more; any other goes on."""
    if "eval" not in proposal.plan:
        conclude_evaluation(turn, proposal, evidence)
        return
    first_time = "eval" not in proposal.evidence
    turn.amend(proposal, note=evidence.reason, evidence={"eval": evidence})
    if first_time:
        turn.decide("held", evidence.reason, proposal, actor=GATE)


def conclude_evaluation(turn: Turn, proposal: Proposal, evidence: Evidence) -> None:
    proposal = turn.amend(proposal, evidence={"eval": evidence})
    if evidence.contrasts:
        turn.decide("evaluated", evidence.reason, proposal, actor=GATE)
    if proposal.plan == ("eval",) and evidence.p_value is not None:
        turn.update(attempts=turn.lineage.attempts + 1)

    holds = [*proposal.holds, *concerns(proposal, evidence)]
    unmet = "eval" in proposal.plan and evidence.verdict != "promote"
    no_gain = evidence.p_value is not None and evidence.p_value > evidence.alpha
    doubtful = any(flag.code in _UNTRUSTWORTHY | _THIN for flag in evidence.flags)
    # A learner simply tries again. A person's candidate is kept for them to weigh.
    if proposal.learned and (evidence.verdict == "reject" or (unmet and no_gain and not doubtful)):
        outcomes.reject(turn, proposal, evidence.reason, GATE)
    elif holds or unmet:
        holds = holds or [Flag(code="inconclusive", message=evidence.reason)]
        outcomes.hold(turn, proposal, " ".join(flag.message for flag in holds), holds)
    elif not proposal.plan:
        outcomes.hold(turn, proposal, "It waits for a person's approval.")
    else:
        turn.move(proposal, Phase.QUEUED, "")


def concerns(proposal: Proposal, evidence: Evidence) -> list[Flag]:
    # A proof of non-inferiority is owed only by a stage that promotes.
    excused = set() if "eval" in proposal.plan else _THIN | {"noninferiority"}
    return [flag for flag in evidence.flags if flag.code not in excused]


def advance_queue(turn: Turn) -> None:
    """Let the oldest queued proposal that is free to go on do so."""
    for waiting in turn.open_proposals():
        proposal = turn.proposals[waiting.id]
        if proposal.phase is not Phase.QUEUED:
            continue
        if obstacle := _obstacle(turn, proposal):
            if proposal.note != obstacle:
                turn.decide("queued", obstacle, turn.amend(proposal, note=obstacle), actor=GATE)
        elif proposal.approval or "canary" in proposal.plan:
            _start_canary(turn, proposal)
        else:
            outcomes.activate(turn, proposal, proposal.evidence["eval"].reason, GATE)


def _obstacle(turn: Turn, proposal: Proposal) -> str | None:
    if experiment := turn.lineage.experiment:
        version = turn.proposals[experiment.proposal].version
        return f"It waits for the {experiment.stage} of version {version} to end."
    if turn.frozen and not proposal.approval:
        return "It waits for the freeze to be lifted."
    return None


def _start_canary(turn: Turn, proposal: Proposal) -> None:
    # The attempt is spent when it starts, so that no way of ending it gives the level back.
    attempts, share = turn.lineage.attempts, fraction(turn.plan.canary.steps[0])
    reason = f"{share:.0%} of units get version {proposal.version}."
    earlier = {stage: found for stage, found in proposal.evidence.items() if stage != "canary"}
    turn.move(proposal, Phase.CANARY, reason, holds=(), evidence=earlier)
    turn.update(attempts=attempts + 1)
    outcomes.start_experiment(turn, proposal, "canary", share, budget.alpha(attempts))
    turn.decide("canary_started", reason, proposal, actor=GATE)


def look(turn: Turn, evidence: Evidence, as_of: datetime | None = None) -> None:
    """Act on the running experiment's evidence so far.

    Its time limit goes by `as_of`, the time that the evidence has caught up to, so that an outage
    cannot end a watch whose runs are still unread.
    """
    experiment = turn.lineage.experiment
    assert experiment is not None
    proposal = turn.proposals[experiment.proposal]
    proposal = turn.amend(
        proposal, note=evidence.reason, evidence={**proposal.evidence, experiment.stage: evidence}
    )
    limits = turn.plan.canary if experiment.stage == "canary" else turn.plan.watch
    out_of_time = (as_of or turn.now) - experiment.started_at >= duration(limits.max_time)
    exhausted = out_of_time or evidence.runs >= limits.max_runs
    if experiment.stage == "canary":
        _look_at_canary(turn, proposal, experiment, evidence, exhausted)
    elif evidence.verdict == "reject":
        outcomes.roll_back(turn, proposal.parent, evidence.reason, GATE)
    elif exhausted:
        outcomes.keep(turn, f"Its watch found no proof of harm: {evidence.reason}")


def _look_at_canary(
    turn: Turn, proposal: Proposal, experiment: ExperimentState, evidence: Evidence, exhausted: bool
) -> None:
    codes = {flag.code for flag in evidence.flags}
    flagged = "guardrail" in codes and not codes & _UNTRUSTWORTHY
    if evidence.verdict == "reject":
        outcomes.reject(turn, proposal, evidence.reason, GATE)
    elif evidence.verdict == "promote" and not turn.frozen:
        outcomes.activate(turn, proposal, evidence.reason, GATE)
    elif flagged and sequential.objective_proven(evidence):
        outcomes.hold(turn, proposal, evidence.reason, evidence.flags)
    elif exhausted:
        reason = f"The canary reached its limit: {evidence.reason} {_outlook(evidence)}"
        unproven = (
            () if evidence.verdict == "promote" else (Flag(code="inconclusive", message=reason),)
        )
        outcomes.hold(turn, proposal, reason, evidence.flags or unproven)
    elif not turn.frozen and not codes & _UNTRUSTWORTHY:
        _ramp(turn, proposal, experiment, evidence.runs)


def _ramp(turn: Turn, proposal: Proposal, experiment: ExperimentState, runs: int) -> None:
    canary = turn.plan.canary
    earned = map(fraction, canary.steps[: runs // canary.step_runs + 1])
    if share := next((step for step in earned if step > experiment.share), None):
        turn.serve(experiment=structs.replace(experiment, share=share))
        reason = f"{share:.0%} of units get version {proposal.version}, after {runs:,} runs."
        turn.decide("canary_ramped", reason, proposal, actor=GATE)


def _outlook(evidence: Evidence) -> str:
    if evidence.verdict == "promote":
        return "The freeze kept it from being activated."
    if evidence.runs == 0:
        return "No run was judged, so there is no estimate of the traffic that would settle it."
    if evidence.runs_to_settle is None:
        return "The figures so far give no reason to think that more traffic would settle it."
    return f"About {evidence.runs_to_settle:,} more runs would settle it."


def accepted_losses(proposal: Proposal) -> set[str | None]:
    """The guardrails that an approver overrode. The watch does not undo that choice."""
    if not (proposal.approval and proposal.approval.override):
        return set()
    before = (found for stage, found in proposal.evidence.items() if stage != "watch")
    return {flag.verifier for found in before for flag in found.flags if flag.code == "guardrail"}


def guard_holds(proposal: Proposal) -> tuple[Flag, ...]:
    """The holds that come from the content, and so outlast any evidence."""
    return tuple(f for f in proposal.holds if f.code in WAIVABLE or f.code.startswith(ESCALATION))
