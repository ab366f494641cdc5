"""The verifiers of form, tests, cost and interventions."""

from datetime import UTC, datetime, timedelta

import pytest

from trimtab.agentfile import DefinitionError, from_mapping
from trimtab.plugins import Observation
from trimtab.schemas.runs import Feedback, Run, Usage
from trimtab.verifiers import verify
from trimtab.verifiers.errors import VerifierError

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def declared(verifier):
    return from_mapping({"agent": "a", "verifiers": {"v": verifier}}).verifiers["v"]


def score(verifier, output=None, feedback=(), status="succeeded", **fields):
    run = Run(id="r", agent="a", status=status, started_at=NOW, output=output, **fields)
    given = tuple(
        Feedback(id=str(n), agent="a", run_id="r", name=name, value=value, at=NOW)
        for n, (name, value) in enumerate(feedback)
    )
    graded = verify("v", declared(verifier), Observation(run=run, feedback=given))
    return graded and graded.value


def test_only_a_successful_run_has_a_duration():
    ended_at = NOW + timedelta(seconds=2)
    assert score({"type": "duration"}, ended_at=ended_at) == 2
    assert score({"type": "duration"}, ended_at=ended_at, status="failed") is None


def test_tokens_are_summed_and_capped_and_missing_where_none_were_reported():
    usage = Usage(input_tokens=70, output_tokens=40)
    assert score({"type": "tokens"}, usage=usage) == 110
    assert score({"type": "tokens", "cap": 100}, usage=usage) == 100
    assert score({"type": "tokens"}) is None


@pytest.mark.parametrize(
    ("report", "whole", "partial"),
    [
        (True, 1, 1),
        (False, 0, 0),
        ({"passed": 3, "failed": 1}, 0, 0.75),
        ({"passed": 3, "failed": 0, "skipped": 9}, 1, 1),
        ({"passed": 0, "failed": 0}, None, None),
    ],
)
def test_a_test_report_comes_as_feedback_or_in_the_output(report, whole, partial):
    assert score({"type": "tests"}, feedback=[("v", report)]) == whole
    assert score({"type": "tests", "field": "t", "partial": True}, {"t": report}) == partial


def test_a_pattern_is_wanted_or_forbidden():
    assert score({"type": "pattern", "pattern": r"\d"}, "a1") == 1
    assert score({"type": "pattern", "pattern": r"\d", "field": "x"}, {"x": "a", "y": 1}) == 0
    assert score({"type": "pattern", "pattern": "(?i)sorry", "forbidden": True}, ["Sorry"]) == 0


@pytest.mark.parametrize(
    ("output", "value"),
    [({"id": "aa"}, 1), ('{"id": "a"}', 1), ({}, 0), ("prose", 0), ({"id": "a" * 9999 + "!"}, 0)],
    ids=["object", "text", "incomplete", "prose", "backtracking"],
)
def test_an_output_is_held_to_its_schema(output, value):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "required": ["id"],
        "properties": {"id": {"$ref": "#/$defs/id"}},
        "$defs": {"id": {"pattern": "^(a+)+$"}},
    }
    assert score({"type": "json_schema", "schema": schema}, output) == value


def test_items_are_unique_by_value_however_many_there_are():
    unique = {"type": "json_schema", "schema": {"uniqueItems": True}}
    assert score(unique, [{"n": n} for n in range(20_000)]) == 1
    assert score(unique, [1, True]) == 1
    assert score(unique, [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]) == 0


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "thing"}, "wrong JSON Schema"),
        ({"$ref": "other.json"}, "Copy that into"),
        ({"items": {"pattern": "(?=a)"}}, "not an RE2 pattern"),
        ({"patternProperties": {"a": {}}}, "not supported"),
    ],
)
def test_a_schema_that_cannot_be_applied_safely_is_refused(schema, cause):
    with pytest.raises(DefinitionError, match=cause):
        declared({"type": "json_schema", "schema": schema})


@pytest.mark.parametrize(
    ("made", "feedback", "expected"),
    [
        (True, [("accepted", True)], [1, 1, None, 1]),
        (1, [("accepted", False)], [1, 0, 1, None]),
        (["a", "b"], [("accepted", True), ("accepted", False)], [2, 0.5, None, 1]),
        (99, [], [10, None, None, None]),
        (False, [], [0, None, 0, None]),
        ([], [("missed", True)], [0, None, None, 0]),
    ],
)
def test_a_detector_is_scored_only_on_the_runs_that_each_rate_is_about(made, feedback, expected):
    types = "interventions", "precision", "false_positive_rate", "recall"
    assert [score({"type": t}, {"interventions": made}, feedback) for t in types] == expected


@pytest.mark.parametrize(
    ("verifier", "run"),
    [
        ({"type": "tests"}, {"feedback": [("v", "n/a")]}),
        ({"type": "interventions"}, {"output": {"intervention": 1}}),
        ({"type": "precision"}, {"output": {"interventions": 1}, "feedback": [("accepted", "y")]}),
        ({"type": "pattern", "pattern": "a"}, {"output": "b", "truncated": ("output",)}),
        ({"type": "pattern", "pattern": "a"}, {"capture": "none"}),
        ({"type": "json_schema", "schema": {"$ref": "#/$defs/absent"}}, {"output": {}}),
        ({"type": "json_schema", "schema": {"$ref": "#"}}, {"output": {}}),
    ],
)
def test_what_cannot_be_read_is_an_error_and_never_a_zero(verifier, run):
    with pytest.raises(VerifierError):
        score(verifier, **run)
