"""Drives the promoter's domain for one strategy, with evidence that a test dictates."""

import itertools
from datetime import UTC, datetime, timedelta

from trimtab import agentfile
from trimtab.promoter.domain import approvals, definitions, gate, proposals
from trimtab.promoter.domain.experiment import Experiment
from trimtab.promoter.domain.strategy_state import GATE, StrategyState, Trigger
from trimtab.promoter.records import Lineage
from trimtab.schemas import commands
from trimtab.schemas.evidence import Contrast, Evidence, Flag
from trimtab.schemas.proposals import Candidate

START = datetime(2026, 3, 2, tzinfo=UTC)
PERSON = commands.Actor(name="on-call")
FIRST = "Write a briefing for {{reader}}. Be kind."
VERIFIERS = {"right": {"type": "exact_match"}, "latency": {"type": "duration"}}


def text(addition):
    return f"{FIRST} Mention {addition}."


def definition(content=FIRST, *, evidence=None, protected=("Be kind.",), improve=None, **keys):
    """With `evidence`, approval is automatic."""
    automatic = {"approval": "auto", "evidence": evidence} if evidence else {}
    strategy = {"kind": "prompt", "content": content, "protected": protected}
    return agentfile.from_mapping(
        {
            "agent": "briefing",
            "entrypoint": "briefing:handle",
            "objective": {"success_criteria": "It is right.", "optimize_for": "right"},
            "strategies": {"system": strategy | {"variables": {"reader": {}}}},
            "verifiers": VERIFIERS,
            "improve": automatic | (improve or {}),
        }
        | keys
    )


def found(stage, verdict, *flags, runs=100, latency=1.0, **figures):
    """`latency` is the candidate's, against the control's one second."""
    contrast = Contrast(
        verifier="latency",
        objective=False,
        control=1.0,
        candidate=latency,
        low=None,
        high=None,
        control_units=runs // 2,
        candidate_units=runs // 2,
        control_coverage=1.0,
        candidate_coverage=1.0,
    )
    if stage == "eval" and verdict != "unavailable":
        figures.setdefault("p_value", 0.001 if verdict == "promote" else 0.5)
    return Evidence(
        stage=stage,
        verdict=verdict,
        reason=f"The {stage} says {verdict}.",
        alpha=0.05,
        units=runs,
        runs=runs,
        contrasts=() if verdict == "unavailable" else (contrast,),
        flags=tuple(Flag(code=code, message=f"Flagged: {code}.") for code in flags),
        **figures,
    )


class Promoter:
    """Each method is one request, after which the queue moves on, as in the service."""

    def __init__(self, declared=None):
        self.now = START
        self._ids = map("id-{}".format, itertools.count())
        lineage = Lineage(
            agent="briefing",
            strategy="system",
            tenant="",
            kind="prompt",
            active=0,
            epoch=0,
            changed_at=START,
        )
        self.state = StrategyState(
            self._trigger(PERSON), declared or definition(), False, lineage, {}, {}
        )
        definitions.create(self.state)

    @property
    def lineage(self):
        return self.state.lineage

    @property
    def kinds(self):
        return [decision.kind for decision in self.state.decisions]

    @property
    def newest(self):
        return list(self.state.proposals)[-1]

    def __getitem__(self, proposal):
        return self.state.proposals[proposal]

    def apply(self, declared):
        old, self.state.definition = self.state.definition, declared
        self._act(PERSON, definitions.update, old, self.state.active.content)

    def propose(self, content, source="learner", *, parent=None, override=None):
        candidate = Candidate(strategy="system", content=content, parent=parent)
        actor = GATE if source == "learner" else PERSON
        arguments = next(self._ids), candidate, self.state.active.content, source
        self._act(actor, proposals.propose, *arguments, override=override)
        return self.newest

    def evaluate(self, proposal, verdict="unavailable", *flags, **figures):
        evidence = found("eval", verdict, *flags, **figures)
        self._act(GATE, gate.conclude_evaluation, self[proposal], evidence)
        return proposal

    def evaluated(self, addition, verdict="unavailable", *flags, **figures):
        """A learner's sound candidate, just past its offline evaluation."""
        return self.evaluate(self.propose(text(addition)), verdict, *flags, **figures)

    def look(self, verdict, *flags, days=0, **figures):
        self.now += timedelta(days=days)
        experiment = Experiment(self.state)
        evidence = found(experiment.record.stage, verdict, *flags, **figures)
        out_of_time = self.now >= experiment.closes_at
        self._act(GATE, lambda _: experiment.act(evidence, out_of_time=out_of_time))

    def freeze(self, frozen=True):
        self.state.frozen = frozen
        self._act(GATE, gate.advance_queue)

    def approve(self, proposal, **fields):
        self._command(approvals.approve, commands.Approve, proposal=proposal, **fields)

    def activate(self, proposal):
        self._command(approvals.activate, commands.Activate, proposal=proposal)

    def reject(self, proposal, reason):
        self._command(approvals.reject, commands.Reject, proposal=proposal, reason=reason)

    def rollback(self, to=None):
        self._command(approvals.rollback, commands.Rollback, strategy="system", to=to)

    def abort_canary(self):
        self._command(approvals.abort_canary, commands.AbortCanary, strategy="system")

    def _command(self, decide, kind, **fields):
        command = kind(id=next(self._ids), at=self.now, actor=PERSON, agent="briefing", **fields)
        self._act(PERSON, decide, command)

    def _act(self, actor, decide, *arguments, **options):
        self.state.trigger = self._trigger(actor)
        decide(self.state, *arguments, **options)
        gate.advance_queue(self.state)

    def _trigger(self, actor):
        return Trigger(self.now, lambda: next(self._ids), actor)
