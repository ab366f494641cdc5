"""Takes a proposal from its offline evaluation to its canary, with no person asked."""

from trimtab.evidence import budget
from trimtab.kinds.guards import WAIVABLE
from trimtab.promoter.domain import outcomes
from trimtab.promoter.domain.strategy_state import GATE, StrategyState
from trimtab.schemas.evidence import Evidence, Flag
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.quantities import fraction
from trimtab.skills.escalation import ESCALATION

# Flags that say only that the evidence is thin. Manual approval never needed any.
_THIN = {"too_few_cases"}
UNTRUSTWORTHY = {"split", "coverage"}


def evaluation_alpha(state: StrategyState, proposal: Proposal) -> float:
    """The level of an evaluation: the budget's if it is the plan's last stage, else a fixed one."""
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
    """Reject, hold or queue a proposal, by the evidence of its offline evaluation."""
    proposal = state.amend(proposal, evidence={"eval": evidence})
    if evidence.contrasts:
        state.decide("evaluated", evidence.reason, proposal, actor=GATE)
    if proposal.plan == ("eval",) and evidence.p_value is not None:
        state.spend_budget()

    holds = [*proposal.holds, *concerns(proposal, evidence)]
    unmet = "eval" in proposal.plan and evidence.verdict != "promote"
    no_gain = evidence.p_value is not None and evidence.p_value > evidence.alpha
    doubtful = any(flag.code in UNTRUSTWORTHY | _THIN for flag in evidence.flags)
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
    """The evaluation's flags that hold the proposal."""
    # A proof of non-inferiority is owed only by a stage that promotes.
    excused = set() if "eval" in proposal.plan else _THIN | {"noninferiority"}
    return [flag for flag in evidence.flags if flag.code not in excused]


def advance_queue(state: StrategyState) -> None:
    """Start or activate the oldest queued proposal, unless an experiment or a freeze stops it."""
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


def guard_holds(proposal: Proposal) -> tuple[Flag, ...]:
    """The holds that come from the content, and so outlast any evidence."""
    return tuple(f for f in proposal.holds if f.code in WAIVABLE or f.code.startswith(ESCALATION))
