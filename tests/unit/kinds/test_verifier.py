"""A verifier's fields as a versioned strategy."""

import pytest

from trimtab.agentfile import DefinitionError, from_mapping
from trimtab.kinds.verifier import in_force


def defined(**strategy):
    return from_mapping(
        {
            "agent": "a",
            "objective": {"success_criteria": "It helps.", "optimize_for": "ok"},
            "verifiers": {"ok": {"type": "status"}, "tone": {"type": "judge", "rubric": "Old."}},
            "strategies": {"tone": {"kind": "verifier", "content": {"rubric": "Kind?"}} | strategy},
            "improve": {"approval": "auto"},
        }
    )


def test_the_active_content_is_part_of_the_verifier_and_of_its_version():
    first = in_force(defined(), {})
    second = in_force(first, {"tone": {"rubric": "Kind and brief?"}})
    assert [d.verifiers["tone"].rubric for d in (first, second)] == ["Kind?", "Kind and brief?"]
    assert first.verifiers["tone"].fingerprint != second.verifiers["tone"].fingerprint
    assert in_force(second, {"tone": {"rubric": "Kind?"}}) == first


def test_a_version_from_an_earlier_file_gives_way_to_the_file():
    assert in_force(defined(), {"tone": {"pattern": "a"}}).verifiers["tone"].rubric == "Kind?"


def test_it_needs_a_person_and_gets_no_watch_whatever_the_agents_plan():
    plan = defined().plan("tone")
    assert (plan.approval, plan.watch.holdback) == ("manual", 0)


@pytest.mark.parametrize(
    ("strategy", "cause"),
    [
        ({"content": {"margin": "90%"}}, "may set: rubric, model, max_tokens"),
        ({"content": {"rubric": 3}}, "is not valid"),
        ({"verifier": "tones"}, 'Did you mean "tone"'),
        ({"improve": {"approval": "auto"}}, "always need a person"),
        ({"kind": "policy", "agrees_with": "good"}, "need `kind: verifier`"),
    ],
)
def test_a_wrong_declaration_is_refused(strategy, cause):
    with pytest.raises(DefinitionError, match=cause):
        defined(**strategy)
