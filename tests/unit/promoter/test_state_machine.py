"""Whatever people, learners and evidence do, in any order, the promoter's promises hold."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.promoter import FIRST, VERIFIERS, Promoter, definition, text
from trimtab.promoter.domain.strategy_state import GATE, RefusalError

contents = st.sampled_from([*map(text, ["rain", "snow", "fog", "hail"]), FIRST, "Be kind."])
plans = st.sampled_from([("canary",), ("eval",), ("eval", "canary"), None])
verdicts = st.sampled_from(["promote", "promote", "hold", "reject"])
flags = st.sampled_from([(), (), ("guardrail",), ("split",)])
overrides = st.sampled_from([None, "I have my reasons."])
picks = st.integers(0, 3)


class Gate(RuleBasedStateMachine):
    @initialize(plan=plans, frozen=st.booleans())
    def start(self, plan, frozen):
        self.promoter = Promoter(definition(evidence=plan))
        self.state = self.promoter.state
        self.withdrawn = set()
        self.promoter.freeze(frozen)
        self.promoter.propose(text("wind"))

    def snapshot(self):
        state = self.state
        return (state.lineage, dict(state.versions), dict(state.proposals), list(state.decisions))

    def pick(self, index):
        proposals = self.state.open_proposals() or list(self.state.proposals.values())
        return proposals[index % len(proposals)].id

    def evaluating(self):
        return [p.id for p in self.state.open_proposals() if p.phase == "evaluating"]

    def do(self, action, *arguments, **options):
        """A move outside the table of transitions raises, and so fails the test too."""
        before = lineage, versions, proposals, decisions = self.snapshot()
        try:
            action(*arguments, **options)
        except RefusalError:
            assert self.snapshot() == before
            return
        after = self.state.lineage
        assert after.epoch >= lineage.epoch
        if (after.active, after.experiment) != (lineage.active, lineage.experiment):
            assert after.epoch > lineage.epoch
        for number, version in versions.items():
            assert self.state.versions[number].content == version.content
        for proposal in proposals.values():
            if proposal.phase.status != "open":
                assert self.promoter[proposal.id].phase.status == proposal.phase.status
        for decision in self.state.decisions[len(decisions) :]:
            if self.state.frozen:
                assert decision.kind != "canary_ramped"
                if decision.kind == "canary_started":
                    assert self.promoter[decision.proposal].approval
            if decision.kind == "rolled_back":
                self.withdrawn.add(self.state.versions[decision.previous].content)
            if decision.kind in {"activated", "rolled_back"}:
                self.withdrawn.discard(self.state.versions[decision.version].content)
            if decision.kind == "activated":
                self.check_activation(decision, lineage)

    def check_activation(self, decision, before):
        proposal = self.promoter[decision.proposal]
        assert proposal.parent == decision.previous
        if decision.actor == GATE:
            assert not self.state.frozen
        if proposal.approval is None:
            assert self.state.plan.approval == "auto"
            passed = {e.stage for e in decision.evidence if e.verdict == "promote"}
            assert passed >= set(self.state.plan.evidence)
            gist = self.state.versions[proposal.version].gist
            assert gist not in before.withdrawn or not proposal.learned

    @rule(content=contents, source=st.sampled_from(["learner", "person"]), override=overrides)
    def propose(self, content, source, override):
        override = override if source == "person" else None
        self.do(self.promoter.propose, content, source, override=override)

    @rule(content=st.sampled_from([FIRST, text("rain")]), plan=plans, remeasure=st.booleans())
    def apply(self, content, plan, remeasure):
        verifiers = VERIFIERS | ({"finished": {"type": "status"}} if remeasure else {})
        self.do(self.promoter.apply, definition(content, evidence=plan, verifiers=verifiers))

    @precondition(evaluating)
    @rule(verdict=verdicts | st.just("unavailable"), flags=flags)
    def evaluate(self, verdict, flags):
        flags = flags if verdict == "hold" else ()
        self.do(self.promoter.evaluate, self.evaluating()[0], verdict, *flags)

    @precondition(lambda self: self.state.lineage.experiment)
    @rule(verdict=verdicts, flags=flags, runs=st.sampled_from([0, 500, 20_000]))
    def look(self, verdict, flags, runs):
        self.do(self.promoter.look, verdict, *(flags if verdict == "hold" else ()), runs=runs)

    @rule(index=picks, then=st.sampled_from(["activate", "canary", "wait"]), override=overrides)
    def approve(self, index, then, override):
        self.do(self.promoter.approve, self.pick(index), then=then, override=override)

    @rule(index=picks, rejects=st.booleans())
    def activate_or_reject(self, index, rejects):
        if rejects:
            self.do(self.promoter.reject, self.pick(index), "No.")
        else:
            self.do(self.promoter.activate, self.pick(index))

    # The next three reach, in one step, states that single steps seldom do.

    @rule(then=st.sampled_from(["activate", "canary"]))
    def force(self, then):
        self.do(self.promoter.approve, self.pick(0), then=then, override="It is urgent.")

    @precondition(lambda self: self.state.lineage.experiment)
    @rule(verdict=verdicts)
    def look_in_a_freeze(self, verdict):
        self.freeze(True)
        self.look(verdict, (), 500)

    @precondition(lambda self: self.withdrawn)
    @rule()
    def learn_again_what_was_rolled_back(self):
        before = self.state.open_proposals()
        self.propose(min(self.withdrawn), "learner", None)
        assert {p.id for p in self.state.open_proposals()} <= {p.id for p in before}

    @rule(to=st.none() | st.integers(0, 5))
    def rollback(self, to):
        self.do(self.promoter.rollback, to)

    @rule()
    def abort_canary(self):
        self.do(self.promoter.abort_canary)

    @rule(frozen=st.booleans())
    def freeze(self, frozen):
        self.do(self.promoter.freeze, frozen)

    @invariant()
    def one_version_is_active_and_a_decision_made_it_so(self):
        active = [v.number for v in self.state.versions.values() if v.status == "active"]
        changes = [
            d for d in self.state.decisions if d.kind in {"created", "activated", "rolled_back"}
        ]
        assert active == [self.state.lineage.active] == [changes[-1].version]

    @invariant()
    def at_most_one_proposal_is_in_an_experiment_and_it_is_the_one_served(self):
        experiment = self.state.lineage.experiment
        running = [
            (p.id, p.phase) for p in self.state.proposals.values() if p.phase in {"canary", "watch"}
        ]
        assert running == ([(experiment.proposal, experiment.stage)] if experiment else [])
        assert experiment is None or experiment.other != self.state.lineage.active

    @invariant()
    def every_open_proposal_is_a_child_of_the_active_version(self):
        assert {p.parent for p in self.state.open_proposals()} <= {self.state.lineage.active}


TestGate = Gate.TestCase
TestGate.settings = settings(max_examples=120, stateful_step_count=40)
