"""The learners that need no model: preferences and thresholds."""

import asyncio
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.lessons import lesson_on
from trimtab.agentfile import DefinitionError, from_mapping
from trimtab.kinds.diff import Line, diff
from trimtab.learner.learners import preferences, thresholds
from trimtab.plugins import Draft, NoChange, Observation
from trimtab.schemas.runs import Feedback, Run, Subject

NOW = datetime(2030, 1, 1, tzinfo=UTC)
EMPTY = {"people": {}, "topics": {}}


def defined(use, content, settings):
    strategy = {"kind": "policy", "content": content, "learner": {"use": use, "settings": settings}}
    return from_mapping({"agent": "a", "strategies": {"s": strategy}})


def taught(module, content, observations, active=None, **settings):
    definition = defined(module.__name__.rpartition(".")[2], content, settings)
    lesson = lesson_on(definition, observations, active=active, settings=settings)
    return asyncio.run(module.learn(lesson))


def seen(*feedback, output=None):
    run = Run(id="r", agent="a", status="succeeded", started_at=NOW, output=output)
    return Observation(run=run, feedback=feedback)


def said(name, value=True, **subjects):
    about = tuple(Subject(kind=kind, name=who) for kind, who in subjects.items())
    return Feedback(id="f", agent="a", run_id="r", name=name, value=value, at=NOW, subjects=about)


@pytest.mark.parametrize(
    ("signals", "person", "topic"),
    [
        (["expand", "positive"], "boosted", "high"),
        (["skip"], "demoted", "low"),
        (["negative", "negative"], "demoted", "low"),
        (["expand"], None, None),
        (["negative"], None, None),
        (["expand", "expand", "skip"], None, None),
    ],
)
def test_signals_are_weighed_and_ranked_at_their_limits(signals, person, topic):
    runs = [seen(said(signal, person="Ann", topic="tax")) for signal in signals]
    draft = taught(preferences, EMPTY, runs)
    if person is None:
        assert isinstance(draft, NoChange)
    else:
        assert draft.content == {"people": {"Ann": person}, "topics": {"tax": topic}}


def test_one_run_may_carry_several_signals_by_name_or_by_value_and_the_diff_names_each():
    run = seen(said("skip", person="Ann"), said("reaction", "skip", topic="tax"))
    assert diff(EMPTY, taught(preferences, EMPTY, [run]).content) == [
        Line("added", '"demoted"', "people.Ann"),
        Line("added", '"low"', "topics.tax"),
    ]


def test_weights_and_limits_are_settings():
    runs = [seen(said("star", person="Ann"), said("skip", person="Bo"))]
    draft = taught(preferences, EMPTY, runs, weights={"star": 1}, boost_at=1)
    assert draft.content["people"] == {"Ann": "boosted"}


def test_a_signal_that_was_taken_back_and_a_name_that_is_an_address_are_left_out():
    runs = [seen(said("skip", False, person="Ann"), said("skip", person="bo@example.org"))]
    assert "personal data: 1" in taught(preferences, EMPTY, runs).reason


def test_a_rank_fades_to_the_files_with_mixed_signals_and_stays_with_none():
    active = {"people": {"Ann": "demoted", "Bo": "boosted", "Cy": "boosted"}}
    runs = [seen(said("positive", person="Ann"), said("positive", person="Bo"))]
    draft = taught(preferences, {"people": {"Ann": "boosted"}}, runs, active)
    assert draft.content == {"people": {"Ann": "boosted", "Cy": "boosted"}}


def judged(pairs):
    return [seen(said("accepted", ok), output={"signal": signal}) for signal, ok in pairs]


def test_a_threshold_moves_into_the_gap_below_the_weakest_accepted():
    runs = judged([(0.55, False), (0.62, False), (0.8, True), (0.85, False), (0.9, True)])
    draft = taught(thresholds, {"threshold": 0.5, "other": 1}, runs, min_accepted=2)
    assert draft.content == {"threshold": 0.7, "other": 1}
    assert "spared 2 of 3" in draft.rationale


def test_too_few_accepted_interventions_move_nothing():
    runs = judged([(0.6, False), (0.9, True), ("high", True)])
    assert "needs 20 accepted" in taught(thresholds, {"threshold": 0.5}, runs).reason


@given(
    st.lists(st.tuples(st.integers(-9, 9) | st.floats(-9, 9), st.booleans())),
    st.sampled_from([("above", 1), ("below", -1)]),
)
def test_a_new_threshold_keeps_every_accepted_one_and_cuts_all_that_it_can(pairs, direction):
    acts, sign = direction
    draft = taught(thresholds, {"threshold": 0}, judged(pairs), acts=acts, min_accepted=1)
    made = [(sign * signal, ok) for signal, ok in pairs if sign * signal >= 0]
    weakest = min((signal for signal, ok in made if ok), default=0)
    avoidable = [signal for signal, _ in made if signal < weakest]
    assert isinstance(draft, Draft) == bool(avoidable)
    if avoidable:
        assert max(avoidable) < sign * draft.content["threshold"] <= weakest


@pytest.mark.parametrize(
    ("use", "content", "settings", "cause"),
    [
        ("thresholds", {"limit": 1}, {}, 'needs a number "threshold"'),
        ("thresholds", {"threshold": 1}, {"acts": "up"}, "wrong settings"),
        ("preferences", {"people": []}, {}, "needs `people: {}`"),
    ],
)
def test_a_learner_that_could_never_work_is_refused_with_the_file(use, content, settings, cause):
    with pytest.raises(DefinitionError, match=cause):
        defined(use, content, settings)
