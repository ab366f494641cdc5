import pytest

from tests.support.promoter import Promoter, definition
from trimtab.learner.lessons.rejections import verdict


@pytest.mark.parametrize(
    ("found", "told"),
    [
        ("reject", "Its offline evaluation showed harm."),
        ("hold", "Its offline evaluation did not show it to be better."),
    ],
)
def test_a_learner_is_told_the_verdict_and_nothing_that_was_measured(found, told):
    promoter = Promoter(definition(evidence=["eval"]))
    assert verdict(promoter[promoter.evaluated("rain", found)]) == told


def test_a_learner_is_told_of_the_last_stage():
    promoter = Promoter(definition(evidence=["eval"]))
    proposal = promoter.evaluated("rain", "promote")
    promoter.look("reject")
    assert verdict(promoter[proposal]) == "Its watch showed harm."


def test_a_learner_is_told_what_a_guard_objected_to():
    promoter = Promoter()
    proposal = promoter.propose("Write a briefing for {{reader}}. Be firm.")
    assert "lacks the protected text" in verdict(promoter[proposal])
