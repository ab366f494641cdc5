"""No version serves that today's agent file rules out, and a rollback says when it cannot."""

import pytest

from tests.support.promoter import FIRST, Promoter, definition, text
from trimtab.promoter.domain.strategy_state import RefusalError

RULE = "Give no medical advice."
PROTECTED = definition(f"{FIRST} {RULE}", protected=["Be kind.", RULE])
RENAMED = definition(
    strategies={
        "system": {
            "kind": "prompt",
            "content": "Sum up the day for {{name}}. Be kind.",
            "variables": {"name": {}},
        }
    }
)


def edited(promoter, declared):
    promoter.apply(declared)
    promoter.approve(promoter.evaluate(promoter.newest))
    return promoter


@pytest.mark.parametrize(("declared", "why"), [(PROTECTED, RULE), (RENAMED, "{{reader}}")])
def test_a_parent_that_the_file_rules_out_is_neither_held_back_nor_restored(declared, why):
    promoter = edited(Promoter(), declared)
    assert promoter.lineage.experiment is None
    assert why in promoter[promoter.newest].note
    for to in (None, 1):
        with pytest.raises(RefusalError, match="Version 2 still serves") as refusal:
            promoter.rollback(to)
        assert why in str(refusal.value)


def test_the_old_file_makes_the_rollback_possible_again():
    promoter = edited(Promoter(), RENAMED)
    promoter.apply(definition())
    promoter.rollback()
    assert promoter.state.active.content == FIRST


def test_a_watch_ends_when_text_that_its_holdback_lacks_becomes_protected():
    promoter = Promoter()
    promoter.approve(promoter.evaluated("rain"))
    promoter.apply(definition(text("rain"), protected=["Mention rain."]))
    assert (promoter.lineage.active, promoter.lineage.experiment) == (2, None)


def test_a_fault_that_the_active_version_has_too_does_not_stop_a_rollback():
    promoter = Promoter()
    promoter.approve(promoter.evaluated("rain"))
    promoter.apply(PROTECTED)
    promoter.rollback()
    assert promoter.lineage.active == 1
