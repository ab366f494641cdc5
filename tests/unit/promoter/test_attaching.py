import pytest
from msgspec import structs

from tests.support.promoter import Promoter, definition, found, text
from trimtab.promoter.domain import attached_evidence, gate
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.schemas.proposals import Phase


def attach(promoter, proposal, verdict, *flags):
    assert attached_evidence.obstacle(promoter[proposal], 1) is None
    evidence = structs.replace(found("eval", verdict, *flags), attached_by="ci")
    attached_evidence.attach(promoter.state, promoter[proposal], "evaluation", evidence)
    gate.advance_queue(promoter.state)


def waiting():
    promoter = Promoter()
    return promoter, promoter.evaluated("rain")


def approved():
    promoter, proposal = waiting()
    promoter.approve(proposal, then="wait")
    return promoter, proposal


def queued():
    promoter = Promoter(definition(evidence=["canary"]))
    promoter.freeze()
    return promoter, promoter.evaluated("rain")


def in_canary():
    promoter = Promoter(definition(evidence=["canary"]))
    return promoter, promoter.evaluated("rain")


STANDINGS = pytest.mark.parametrize("standing", [waiting, approved, queued, in_canary])


@STANDINGS
def test_a_gain_moves_no_proposal_on(standing):
    promoter, proposal = standing()
    before = promoter[proposal]

    attach(promoter, proposal, "promote")

    assert (promoter[proposal].phase, promoter.lineage.active) == (before.phase, 1)
    assert promoter[proposal].seal != before.seal


@STANDINGS
def test_harm_stops_a_proposal_and_better_results_do_not_clear_the_hold(standing):
    promoter, proposal = standing()

    attach(promoter, proposal, "reject", "harm")
    attach(promoter, proposal, "promote")

    assert (promoter[proposal].phase, promoter.lineage.experiment) == (Phase.WAITING, None)
    with pytest.raises(RefusalError, match="override"):
        promoter.approve(proposal)


def test_nothing_is_attached_where_an_evaluation_could_promote():
    promoter = Promoter(definition(evidence=["eval"], evaluation={"cases": "cases.csv"}))

    assert "only an executor" in attached_evidence.obstacle(promoter[promoter.evaluated("rain")], 1)


def test_nothing_is_attached_over_the_executors_work_against_another_version_or_too_late():
    promoter, proposal = waiting()
    running, measured = promoter.propose(text("snow")), promoter.evaluated("fog", "hold")

    assert "still evaluating" in attached_evidence.obstacle(promoter[running], 1)
    assert "cannot replace" in attached_evidence.obstacle(promoter[measured], 1)
    assert "its parent" in attached_evidence.obstacle(promoter[proposal], 3)
    promoter.reject(proposal, "No.")
    assert "already rejected" in attached_evidence.obstacle(promoter[proposal], 1)
