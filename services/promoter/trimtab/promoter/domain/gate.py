"""What the evidence decides, with no person asked."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from msgspec import structs

from trimtab.evidence import budget, sequential
from trimtab.kinds.guards import WAIVABLE
from trimtab.promoter.domain import outcomes
from trimtab.promoter.domain.strategy_state import GATE, StrategyState
from trimtab.schemas.definition import Canary, Watch
from trimtab.schemas.evidence import Evidence, Flag
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.quantities import duration, fraction
from trimtab.skills.escalation import ESCALATION

# Flags that say only that the evidence is thin. Manual approval never needed any.
_THIN = {"too_few_cases"}
_UNTRUSTWORTHY = {"split", "coverage"}
_EVEN = 0.5

Ending = Callable[[], None]


def evaluation_alpha(state: StrategyState, proposal: Proposal) -> float:
    """The last stage of the plan spends the budget; an earlier one is a screen at a fixed level."""
    spends = proposal.plan == ("eval",)
    return (state.lineage.budget_left if spends else budget.Budget()).alpha(state.now)


def await_cases(state: StrategyState, proposal: Proposal, evidence: Evidence) -> None:
    """With too few cases, a plan that needs evaluation waits for more; any other goes on."""
    if "eval" not in proposal.plan:
        conclude_evaluation(state, proposal, evidence)
        return
    first_time = "eval" not in proposal.evidence
    state.amend(proposal, note=evidence.reason, evidence={"eval": evidence})
    if first_time:
        state.decide("held", evidence.reason, proposal, actor=GATE)


def conclude_evaluation(state: StrategyState, proposal: Proposal, evidence: Evidence) -> None:
    proposal = state.amend(proposal, evidence={"eval": evidence})
    if evidence.contrasts:
        state.decide("evaluated", evidence.reason, proposal, actor=GATE)
    if proposal.plan == ("eval",) and evidence.p_value is not None:
        state.spend_budget()

    holds = [*proposal.holds, *concerns(proposal, evidence)]
    unmet = "eval" in proposal.plan and evidence.verdict != "promote"
    no_gain = evidence.p_value is not None and evidence.p_value > evidence.alpha
    doubtful = any(flag.code in _UNTRUSTWORTHY | _THIN for flag in evidence.flags)
    # A learner simply tries again. A person's candidate is kept for them to weigh.
    if proposal.learned and (evidence.verdict == "reject" or (unmet and no_gain and not doubtful)):
        outcomes.reject(state, proposal, evidence.reason, GATE)
    elif holds or unmet:
        holds = holds or [Flag(code="inconclusive", message=evidence.reason)]
        outcomes.hold(state, proposal, " ".join(flag.message for flag in holds), holds)
    elif not proposal.plan:
        outcomes.hold(state, proposal, "It waits for a person's approval.")
    else:
        state.move(proposal, Phase.QUEUED, "")


def concerns(proposal: Proposal, evidence: Evidence) -> list[Flag]:
    # A proof of non-inferiority is owed only by a stage that promotes.
    excused = set() if "eval" in proposal.plan else _THIN | {"noninferiority"}
    return [flag for flag in evidence.flags if flag.code not in excused]


def advance_queue(state: StrategyState) -> None:
    """Let the oldest queued proposal that is free to go on do so."""
    for waiting in state.open_proposals():
        proposal = state.proposals[waiting.id]
        if proposal.phase is not Phase.QUEUED:
            continue
        if obstacle := _obstacle(state, proposal):
            if proposal.note != obstacle:
                state.decide("queued", obstacle, state.amend(proposal, note=obstacle), actor=GATE)
        elif proposal.approval or "canary" in proposal.plan:
            _start_canary(state, proposal)
        else:
            outcomes.activate(state, proposal, proposal.evidence["eval"].reason, GATE)


def _obstacle(state: StrategyState, proposal: Proposal) -> str | None:
    if experiment := state.lineage.experiment:
        version = state.proposals[experiment.proposal].version
        return f"It waits for the {experiment.stage} of version {version} to end."
    if state.frozen and not proposal.approval:
        return "It waits for the freeze to be lifted."
    return None


def _start_canary(state: StrategyState, proposal: Proposal) -> None:
    # The attempt is spent when it starts, so that no way of ending it gives the level back.
    alpha, share = state.spend_budget(), fraction(state.plan.canary.steps[0])
    reason = f"{share:.0%} of units get version {proposal.version}."
    earlier = {stage: found for stage, found in proposal.evidence.items() if stage != "canary"}
    state.move(proposal, Phase.CANARY, reason, holds=(), evidence=earlier)
    outcomes.start_experiment(state, proposal, "canary", share, alpha)
    state.decide("canary_started", reason, proposal, actor=GATE)


def closes_at(state: StrategyState) -> datetime:
    """When the running experiment stops taking new units."""
    return state.experiment.started_at + duration(_limits(state).max_time)


def look(state: StrategyState, evidence: Evidence, as_of: datetime | None = None) -> None:
    """Act on the running experiment's evidence so far.

    Its time limit goes by `as_of`, the time up to which all the units that it took are counted, so
    that neither an outage nor a slow verifier can end it with units unjudged.
    """
    _note(state, evidence, evidence.reason)
    if end := _ending(state, evidence, as_of or state.now):
        end()
    else:
        steer(state, evidence)


def ends(state: StrategyState, evidence: Evidence, as_of: datetime) -> bool:
    """Whether a `look` at this evidence would end the experiment."""
    return _ending(state, evidence, as_of) is not None


def await_reports(state: StrategyState, evidence: Evidence) -> None:
    """Show evidence that will end the experiment, unless a late run changes it."""
    _note(
        state, evidence, f"{evidence.reason} It waits briefly for runs that are not reported yet."
    )


def steer(state: StrategyState, evidence: Evidence) -> None:
    """Change the share of an experiment that goes on, where its evidence calls for that."""
    experiment, canary = state.experiment, state.plan.canary
    proposal = _note(state, evidence, evidence.reason)
    if experiment.stage == "watch":
        if evidence.runs >= state.plan.watch.max_runs and experiment.share > _EVEN:
            state.serve(experiment=structs.replace(experiment, share=_EVEN))
            reason = f"The watch goes on with an even split: {evidence.reason}"
            state.decide("restarted", reason, proposal, actor=GATE)
    elif not state.frozen and not _codes(evidence) & _UNTRUSTWORTHY:
        earned = map(fraction, canary.steps[: evidence.runs // canary.step_runs + 1])
        if share := next((step for step in earned if step > experiment.share), None):
            state.serve(experiment=structs.replace(experiment, share=share))
            reason = (
                f"{share:.0%} of units get version {proposal.version}, "
                f"after {evidence.runs:,} runs."
            )
            state.decide("canary_ramped", reason, proposal, actor=GATE)


def _note(state: StrategyState, evidence: Evidence, note: str) -> Proposal:
    proposal = state.proposals[state.experiment.proposal]
    found = {**proposal.evidence, state.experiment.stage: evidence}
    return state.amend(proposal, note=note, evidence=found)


def _limits(state: StrategyState) -> Canary | Watch:
    return state.plan.canary if state.experiment.stage == "canary" else state.plan.watch


def _codes(evidence: Evidence) -> set[str]:
    return {flag.code for flag in evidence.flags}


def _ending(state: StrategyState, evidence: Evidence, as_of: datetime) -> Ending | None:
    proposal = state.proposals[state.experiment.proposal]
    out_of_time, out_of_runs = (as_of >= closes_at(state), evidence.runs >= _limits(state).max_runs)
    if state.experiment.stage == "canary":
        return _canary_ending(state, proposal, evidence, out_of_time or out_of_runs)
    if evidence.verdict == "reject":
        return partial(outcomes.roll_back, state, proposal.parent, evidence.reason, GATE)
    if out_of_time or (out_of_runs and not sequential.suspects_extremes(evidence)):
        return partial(outcomes.keep, state, _watch_summary(evidence))
    return None


def _canary_ending(
    state: StrategyState, proposal: Proposal, evidence: Evidence, exhausted: bool
) -> Ending | None:
    codes, reason, futile = _codes(evidence), evidence.reason, sequential.futile(evidence)
    flagged = "guardrail" in codes and not codes & _UNTRUSTWORTHY
    # A learner simply tries again. A person's candidate is kept for them to weigh.
    if evidence.verdict == "reject" or (futile and proposal.learned):
        return partial(outcomes.reject, state, proposal, reason, GATE)
    if evidence.verdict == "promote" and not state.frozen:
        return partial(outcomes.activate, state, proposal, reason, GATE)
    if futile or (flagged and sequential.objective_proven(evidence)):
        return partial(outcomes.hold, state, proposal, reason, evidence.flags)
    if not exhausted:
        return None
    reason = f"The canary reached its limit: {reason} {_outlook(evidence)}"
    unproven = () if evidence.verdict == "promote" else (Flag(code="inconclusive", message=reason),)
    return partial(outcomes.hold, state, proposal, reason, evidence.flags or unproven)


def _watch_summary(evidence: Evidence) -> str:
    if evidence.runs == 0:
        return "Its watch judged nothing: no run took part in it before `max_time`."
    if not any(c.control_units and c.candidate_units for c in evidence.contrasts):
        return f"Its watch judged nothing: no verifier scored both arms of {evidence.runs:,} runs."
    return f"Its watch found no proof of harm: {evidence.reason}"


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
