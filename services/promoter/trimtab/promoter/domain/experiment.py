"""A running canary or watch: its arms, phase, evidence and time limit, and how it ends."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import structs

from trimtab.evidence import sequential
from trimtab.promoter.domain import outcomes
from trimtab.promoter.domain.gate import UNTRUSTWORTHY
from trimtab.promoter.domain.measures import GatedVerifiers
from trimtab.promoter.domain.strategy_state import GATE, StrategyState
from trimtab.promoter.records import Change, ExperimentState
from trimtab.runstore.outcomes import Cursor
from trimtab.schemas.evidence import Evidence, Flag
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.quantities import duration, fraction

_EVEN = 0.5


class Ending(NamedTuple):
    """The phase that an experiment's evidence sends its proposal to, and why."""

    phase: Phase
    reason: str
    holds: tuple[Flag, ...] = ()


class Experiment:
    """The experiment that a strategy is running. It changes the strategy's state in place.

    Its phase is its proposal's, and moves only as `phases.TRANSITIONS` allows.
    """

    def __init__(self, state: StrategyState) -> None:
        self._state = state
        self.phase = self.proposal.phase
        self.arms = Change.of(self.proposal).arms
        if self.phase is Phase.CANARY:
            self.gated = GatedVerifiers(state.definition, state.lineage.carried)
        else:  # A watch asks only whether this version does harm. Earlier losses were weighed.
            self.gated = GatedVerifiers(state.definition, {}, _accepted_losses(self.proposal))
        self._limits = state.plan.canary if self.phase is Phase.CANARY else state.plan.watch

    @property
    def record(self) -> ExperimentState:
        assert self._state.lineage.experiment is not None
        return self._state.lineage.experiment

    @property
    def proposal(self) -> Proposal:
        return self._state.proposals[self.record.proposal]

    @property
    def closes_at(self) -> datetime:
        """When it stops taking new units."""
        return self.record.started_at + duration(self._limits.max_time)

    def evidence(self) -> Evidence:
        """What the counted units show."""
        record = self.record
        return sequential.judge(
            record.tally, self.gated.measures, stage=record.stage, alpha=record.alpha
        )

    def count(self, units: Iterable[sequential.Unit], last: Cursor) -> None:
        tally = sequential.observe(self.record.tally, self.gated.harms, units)
        self.update(tally=tally, cursor=last)

    def update(self, **changes: Any) -> None:
        """Change the record in a way that agents do not see."""
        self._state.update(experiment=structs.replace(self.record, **changes))

    def show(self, evidence: Evidence, note: str) -> Proposal:
        """Put the evidence on the proposal, without acting on it."""
        found = {**self.proposal.evidence, self.record.stage: evidence}
        return self._state.amend(self.proposal, note=note, evidence=found)

    def ending(self, evidence: Evidence, *, out_of_time: bool) -> Ending | None:
        """How this evidence would end the experiment, if it would."""
        out_of_runs = evidence.runs >= self._limits.max_runs
        if self.phase is Phase.CANARY:
            return self._canary_ending(evidence, exhausted=out_of_time or out_of_runs)
        if evidence.verdict == "reject":
            return Ending(Phase.ROLLED_BACK, evidence.reason)
        if out_of_time or (out_of_runs and not sequential.suspects_extremes(evidence)):
            return Ending(Phase.KEPT, _watch_summary(evidence))
        return None

    def act(self, evidence: Evidence, *, out_of_time: bool = False) -> None:
        """End the experiment, or change its share, as the evidence calls for."""
        state, proposal = self._state, self.show(evidence, evidence.reason)
        match self.ending(evidence, out_of_time=out_of_time):
            case None:
                self._adjust_share(evidence)
            case Ending(Phase.WATCH, reason):
                outcomes.activate(state, proposal, reason, GATE)
            case Ending(Phase.REJECTED, reason):
                outcomes.reject(state, proposal, reason, GATE)
            case Ending(Phase.WAITING, reason, holds):
                outcomes.hold(state, proposal, reason, holds)
            case Ending(Phase.ROLLED_BACK, reason):
                outcomes.roll_back(state, self.arms["control"], reason, GATE)
            case Ending(Phase.KEPT, reason):
                outcomes.keep(state, reason)

    def _canary_ending(self, evidence: Evidence, *, exhausted: bool) -> Ending | None:
        codes, reason, futile = _codes(evidence), evidence.reason, sequential.futile(evidence)
        flagged = "guardrail" in codes and not codes & UNTRUSTWORTHY
        # A learner simply tries again. A person's candidate is kept for them to weigh.
        if evidence.verdict == "reject" or (futile and self.proposal.learned):
            return Ending(Phase.REJECTED, reason)
        if evidence.verdict == "promote" and not self._state.frozen:
            return Ending(Phase.WATCH, reason)
        if futile or (flagged and sequential.objective_proven(evidence)):
            return Ending(Phase.WAITING, reason, evidence.flags)
        if not exhausted:
            return None
        reason = f"The canary reached its limit: {reason} {_outlook(evidence)}"
        unproven = (
            () if evidence.verdict == "promote" else (Flag(code="inconclusive", message=reason),)
        )
        return Ending(Phase.WAITING, reason, evidence.flags or unproven)

    def _adjust_share(self, evidence: Evidence) -> None:
        state, record, canary = self._state, self.record, self._state.plan.canary
        if self.phase is Phase.WATCH:
            if evidence.runs >= self._limits.max_runs and record.share > _EVEN:
                state.serve(experiment=structs.replace(record, share=_EVEN))
                reason = f"The watch goes on with an even split: {evidence.reason}"
                state.decide("restarted", reason, self.proposal, actor=GATE)
        elif not state.frozen and not _codes(evidence) & UNTRUSTWORTHY:
            earned = map(fraction, canary.steps[: evidence.runs // canary.step_runs + 1])
            if share := next((step for step in earned if step > record.share), None):
                state.serve(experiment=structs.replace(record, share=share))
                reason = (
                    f"{share:.0%} of units get version {self.arms['candidate']}, "
                    f"after {evidence.runs:,} runs."
                )
                state.decide("canary_ramped", reason, self.proposal, actor=GATE)


def _codes(evidence: Evidence) -> set[str]:
    return {flag.code for flag in evidence.flags}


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


def _accepted_losses(proposal: Proposal) -> set[str | None]:
    """The guardrails that an approver overrode. The watch does not undo that choice."""
    if not (proposal.approval and proposal.approval.override):
        return set()
    before = (found for stage, found in proposal.evidence.items() if stage != "watch")
    return {flag.verifier for found in before for flag in found.flags if flag.code == "guardrail"}
