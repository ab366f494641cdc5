import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.observations import NOW, definition, observed, unlike
from trimtab.evidence.incidence import trend
from trimtab.learner.failures import similarity
from trimtab.learner.failures.counts import count
from trimtab.learner.failures.grouper import Grouper
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.failures import Fault, Incidence
from trimtab.schemas.runs import Step

KEY = LineageKey("triage", "system")
GROUPER = Grouper(definition(), unlike, [Fault("answer", "billing"), Fault("answer", "shipping")])
LOOKUP = Step(id="1", name="lookup", started_at=NOW, tool="orders", error="Timed out")
RETRY = Step(id="2", name="lookup", started_at=NOW, tool="orders", recovers="1")


@pytest.mark.parametrize(
    ("expected", "output", "more", "faults"),
    [
        ("billing", "billing", {}, []),
        ("billing", "shipping", {}, [("answer", "billing")]),
        ("billing", "It is for Billing.", {}, [("format", "")]),
        ("billing", "?", {"steps": [LOOKUP]}, [("tool", "orders")]),
        ("billing", "?", {"steps": [LOOKUP, RETRY]}, [("answer", "billing")]),
        ("seen once", "?", {}, [("other", "")]),
        ({"a": 1, "b": 2, "c": 3}, {"a": 1, "b": 0}, {}, [("field", "b"), ("field", "c")]),
        ('{"a": 1}', '{"a": 2}', {}, [("field", "a")]),
        ({"a": 1}, "No idea.", {}, [("format", "")]),
        (
            "billing",
            None,
            {"status": "failed", "error": "KeyError: 'x' in order A17 of ann@example.com"},
            [("error", "KeyError: … in order … of [email]")],
        ),
    ],
)
def test_a_failed_run_is_grouped_by_what_went_wrong(expected, output, more, faults):
    assert list(GROUPER.group([observed(1, "Hi", expected, output, **more)])) == faults


def test_other_failures_are_grouped_by_meaning_and_later_runs_join_a_stored_group():
    late = ["My parcel has not arrived", "Where is my parcel?", "The parcel is late"]
    locked = ["I forgot my password", "How do I reset my password?"]
    runs = [observed(n, text, None, "?") for n, text in enumerate([*late, *locked, "Nice weather"])]
    grouper = Grouper(definition(), similarity.similarities)

    groups = grouper.group(runs)
    later = Grouper(definition(), similarity.similarities, list(groups)).group(runs[2:3])

    assert [[seen.run.input for seen in group] for group in groups.values()] == [
        late,
        locked,
        ["Nice weather"],
    ]
    assert list(later) == [Fault("meaning", late[0])]


def test_a_group_has_a_description_a_count_a_trend_and_examples():
    newer = [observed(n, "Hi", "billing", "billing", version=2) for n in range(20)]
    older = [observed(n, "Hi", "billing", "shipping") for n in range(20, 40)]

    [group] = count(KEY, GROUPER, newer + older, [], NOW)

    assert group.description == '"billing" is expected, and the answer is "shipping".'
    assert (group.count, group.runs, group.trend) == (20, 40, "falling")
    assert group.examples == tuple(f"run-{n}" for n in range(20, 25))
    assert group.versions == {1: Incidence(20, 20), 2: Incidence(0, 20)}


def test_a_group_that_has_emptied_stays_with_what_it_was_under_the_parent():
    older = [observed(n, "Hi", "billing", "shipping") for n in range(20)]
    newer = [observed(n, "Hi", "billing", "billing", version=2) for n in range(20, 30)]
    stored = count(KEY, GROUPER, older, [], NOW)

    leaving = count(KEY, GROUPER, newer + older[:3], stored, NOW)
    [group] = count(KEY, GROUPER, newer, leaving, NOW)

    assert (group.id, group.description, group.count) == (stored[0].id, stored[0].description, 0)
    assert group.versions == {1: Incidence(20, 20), 2: Incidence(0, 10)}


def test_a_group_whose_runs_were_all_regrouped_is_dropped():
    grouper = Grouper(definition(), unlike)
    runs = [observed(n, "Hi", "billing", "shipping") for n in range(2)]
    [early] = count(KEY, grouper, runs[:1], [], NOW)

    [group] = count(KEY, grouper, runs, [early], NOW)

    assert (early.fault, group.fault) == (Fault("other"), Fault("answer", "billing"))


incidences = st.integers(0, 200).flatmap(
    lambda runs: st.builds(Incidence, st.integers(0, runs), st.just(runs))
)


@given(incidences, incidences)
def test_a_trend_reverses_with_its_samples_and_points_the_way_that_the_rate_went(before, after):
    opposite = {"rising": "falling", "falling": "rising", "steady": "steady"}

    assert trend(after, before) == opposite[trend(before, after)]
    if trend(before, after) == "rising":
        assert after.count * before.runs > before.count * after.runs


def test_a_difference_that_chance_explains_is_no_trend():
    assert trend(Incidence(5, 50), Incidence(8, 50)) == "steady"
