"""Whatever an agent records, nothing raises, and a reader can decode the event."""

import math
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.sdk import Agent
from trimtab.testing import Recorder


class Unprintable:
    def __repr__(self):
        raise RuntimeError("no text")


def nested(levels, core):
    return reduce(lambda inner, _: [inner], range(levels), core)


def cyclic():
    value = {"name": "loop"}
    value["self"] = value
    return value


texts = st.text(st.sampled_from('a\x00\ud800\\"u0é\n😀'), max_size=8)
atoms = st.one_of(
    texts,
    st.floats(),
    st.integers(),
    st.none(),
    st.binary(max_size=4),
    st.decimals(allow_nan=False),
    st.datetimes(),
    st.builds(Unprintable),
)
values = st.recursive(
    atoms,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(atoms, inner, max_size=3),
    max_leaves=6,
)


def record_everywhere(settings, value):
    agent = Agent("briefing", settings=settings)
    with Recorder(agent) as recorder:
        with agent.run(input=value, unit=value, goal=value, labels={"a": value}) as run:
            with run.step("fetch", arguments=value) as step:
                step.result = step.branch = step.input_tokens = value
            run.output = run.model = run.output_tokens = value
        agent.feedback(run.id, "note", value, comment=value, author=value)
    assert (len(recorder.runs), len(recorder.steps(run.id)), len(recorder.feedback)) == (1, 1, 1)
    return recorder.runs[0]


@given(values)
def test_any_value_can_be_recorded(offline, value):
    assert record_everywhere(offline, value).status == "succeeded"


@pytest.mark.parametrize(
    "make",
    [
        cyclic,
        lambda: {1: Unprintable()},
        lambda: nested(600, "\x00"),
        lambda: nested(5000, 1),
        lambda: 10**5000,
        lambda: math.inf,
        lambda: "\x01" * 400_000,
        lambda: ["😀" * 100] * 3000,
    ],
)
def test_an_extreme_value_can_be_recorded(offline, make):
    assert record_everywhere(offline, make()).status == "succeeded"


def test_a_huge_output_is_cut_and_marked(agent, recorder):
    agent.run(input="small").finish("x" * 5_000_000)
    (run,) = recorder.runs
    assert (run.input, run.truncated, run.output[-7:]) == ("small", ("output",), "x…[cut]")


def test_nul_and_lone_surrogates_get_a_visible_replacement(agent, recorder):
    agent.run(input={"a\x00": "\\u0000"}).finish(["b\ud800", "c\x00"])
    (run,) = recorder.runs
    assert (run.input, run.output) == ({"a\ufffd": "\\u0000"}, ["b\ufffd", "c\ufffd"])


def test_an_input_is_recorded_as_it_was_at_the_start(agent, recorder):
    messages = ["hello"]
    with agent.run(input=messages):
        messages.append("reply")
    assert recorder.runs[0].input == ["hello"]


def test_units_that_differ_only_past_the_limit_stay_different(agent, recorder):
    for ending in "ab":
        agent.run(unit="u" * 500 + ending).finish()
    assert len({run.unit for run in recorder.runs}) == 2


def test_a_steps_values_are_recorded_as_they_were_at_its_start_and_its_end(agent, recorder):
    seats = ["1A"]
    with agent.run() as run:
        with run.step("book", arguments=seats) as step:
            seats.append("1B")
            step.result = seats
        seats.clear()

    [step] = recorder.steps(run.id)
    assert (step.arguments, step.result) == (["1A"], ["1A", "1B"])


@pytest.mark.parametrize("field", ["result", "input_summary", "output_summary", "branch", "error"])
def test_each_field_of_a_step_is_kept_and_cut_when_it_is_the_only_one(agent, recorder, field):
    with agent.run() as run, run.step("book") as step:
        setattr(step, field, "x" * 20_000)

    [step] = recorder.steps(run.id)
    assert getattr(step, field).startswith("xxx")
    assert step.truncated == (field,)
