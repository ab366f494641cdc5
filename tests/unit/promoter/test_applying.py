import pytest

from tests.support.promoter import FIRST, VERIFIERS, Promoter, definition, text
from trimtab.promoter.domain import definitions
from trimtab.promoter.domain.strategy_state import RefusalError

REMEASURED = VERIFIERS | {"finished": {"type": "status"}}


def test_the_first_apply_creates_version_one_and_a_second_changes_nothing():
    promoter = Promoter()
    before = promoter.lineage
    promoter.apply(definition())
    assert (promoter.state.active.number, promoter.state.active.content) == (1, FIRST)
    assert (promoter.lineage, promoter.kinds) == (before, ["created"])


def test_applying_again_keeps_a_learned_version():
    promoter = Promoter()
    promoter.approve(promoter.evaluated("rain"))
    promoter.apply(definition())
    assert promoter.state.active.content == text("rain")
    assert not promoter.state.open_proposals()


def test_an_edit_becomes_one_proposal_and_a_later_edit_supersedes_it():
    promoter = Promoter()
    for addition in ("rain", "rain", "snow"):
        promoter.apply(definition(text(addition)))
    assert [p.phase for p in promoter.state.proposals.values()] == ["superseded", "evaluating"]
    assert promoter.lineage.active == 1


def test_undoing_an_edit_withdraws_its_proposal():
    promoter = Promoter()
    promoter.apply(definition(text("rain")))
    promoter.apply(definition())
    assert promoter[promoter.newest].phase == "superseded"


def test_a_rejected_edit_is_not_proposed_again_but_an_overtaken_one_is():
    promoter, edited = Promoter(), definition(text("rain"))
    promoter.apply(edited)
    promoter.approve(promoter.evaluated("snow"))
    promoter.apply(edited)
    assert (promoter[promoter.newest].parent, promoter[promoter.newest].phase) == (3, "evaluating")
    promoter.reject(promoter.newest, "No.")
    promoter.apply(edited)
    assert not promoter.state.open_proposals()


def test_an_edit_that_guts_the_prompt_waits_for_a_person_even_under_auto():
    promoter = Promoter(definition(text("the weather " * 20), evidence=["eval"]))
    promoter.apply(definition(evidence=["eval"]))
    proposal = promoter.evaluate(promoter.newest, "promote")
    assert promoter[proposal].phase == "waiting"
    assert [flag.code for flag in promoter[proposal].holds] == ["gutted"]


@pytest.mark.parametrize("removed_meanwhile", [False, True])
def test_newly_protected_text_that_the_active_version_lacks_brings_back_the_file(removed_meanwhile):
    promoter = Promoter()
    promoter.approve(promoter.evaluate(promoter.propose("Sum up the day for {{reader}}. Be kind.")))
    if removed_meanwhile:
        promoter.state.definition = definition(strategies={})
        definitions.remove(promoter.state)
    promoter.apply(definition(protected=["Write a briefing"]))
    assert [
        promoter.state.versions[p.version].content for p in promoter.state.open_proposals()
    ] == [FIRST]


def test_a_strategy_cannot_change_its_kind():
    policy = {"system": {"kind": "policy", "content": {"limit": 3}}}
    with pytest.raises(RefusalError, match="another name"):
        Promoter().apply(definition(strategies=policy))


def test_removal_ends_the_experiment_and_the_version_serves_again_on_return():
    promoter = Promoter()
    promoter.approve(promoter.evaluated("rain"))
    promoter.state.definition = definition(strategies={})
    definitions.remove(promoter.state)
    assert (promoter.lineage.removed, promoter.lineage.experiment) == (True, None)
    promoter.apply(definition())
    assert (promoter.lineage.removed, promoter.lineage.active) == (False, 2)


def test_a_new_verifier_voids_an_unattended_canary():
    promoter = Promoter(definition(evidence=["canary"]))
    proposal = promoter.evaluated("rain")
    promoter.apply(definition(evidence=["canary"], verifiers=REMEASURED))
    assert (promoter[proposal].phase, promoter[proposal].evidence) == ("evaluating", {})
    assert promoter.lineage.experiment is None


@pytest.mark.parametrize("then", ["canary", "activate"])
def test_a_new_verifier_restarts_an_approved_experiment_with_a_new_salt_and_no_evidence(then):
    promoter = Promoter()
    proposal = promoter.evaluated("rain")
    promoter.approve(proposal, then=then)
    promoter.look("hold")
    before = promoter.lineage.experiment
    promoter.apply(definition(verifiers=REMEASURED))
    after = promoter.lineage.experiment
    assert (after.stage, after.share) == (before.stage, before.share)
    assert after.id != before.id
    assert after.stage not in promoter[proposal].evidence


def test_going_back_to_manual_approval_stops_an_unattended_canary():
    promoter = Promoter(definition(evidence=["canary"]))
    proposal = promoter.evaluated("rain")
    promoter.apply(definition())
    assert promoter[promoter.evaluate(proposal)].phase == "waiting"
