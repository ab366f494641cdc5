"""The guards of every kind, as `trimtab check --candidate` runs them."""

import pytest
import yaml

from tests.support.commands import trimtab_json
from trimtab.agentfile import from_mapping
from trimtab.kinds.guards import guard

PROMPT = "Answer about order {{order_id}} in plain words. Never quote private messages."
ROUTES = {"billing": {"description": "Money"}, "other": {}}
AGENT = {
    "agent": "support",
    "privacy": {"patterns": {"ticket": r"TKT-\d+"}},
    "verifiers": {"cited": {"type": "pattern", "pattern": "a"}},
    "strategies": {
        "system": {
            "kind": "prompt",
            "content": PROMPT,
            "variables": {"order_id": {"required": True}},
            "protected": ["Never quote private messages."],
        },
        "long": {"kind": "prompt", "content": "Be brief. Write to help@example.com. " * 9},
        "limits": {"kind": "policy", "content": {"items": 5, "people": {}}},
        "alarm": {"kind": "detector", "content": {"threshold": 0.5}},
        "cited": {"kind": "verifier", "content": {"pattern": "a"}},
        "queues": {"kind": "routing", "content": {"routes": ROUTES}},
    },
}


@pytest.fixture
def check(tmp_path):
    def problems(strategy, content):
        agent, candidate = tmp_path / "agent.yaml", tmp_path / "candidate"
        agent.write_text(yaml.safe_dump(AGENT))
        candidate.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        expected = guard(from_mapping(AGENT), strategy, parent(strategy), content)
        arguments = "check", agent, "--candidate", f"{strategy}={candidate}"
        found = trimtab_json(*arguments, status=1 if expected else 0)["problems"]
        return {problem["code"]: problem["message"] for problem in found}

    return problems


def parent(strategy):
    return AGENT["strategies"][strategy]["content"]


@pytest.mark.parametrize(
    "addition",
    [
        'Reply as {"a": {"b": 1}}, or {} or {{}}.',
        r"Write \{{name}} where the name goes.",
        'Like {"id": 12345, "at": 1700000000000, "total": 1299.99, "on": "2024-01-15T10:30:00Z"}',
        "We open 09:00-17:30, from 2024-01-15 to 15/02/2024. It costs $1,299.00 in v2.10.3.",
    ],
)
def test_an_ordinary_edit_passes(check, addition):
    assert check("system", f"{PROMPT} {addition}") == {}


def test_a_dropped_or_invented_variable_is_refused_by_name(check):
    assert (
        "{{order_id}}" in check("system", PROMPT.replace("{{order_id}}", "x"))["variable_dropped"]
    )
    assert "{{tone}}" in check("system", PROMPT + " Be {{tone}}.")["variable_unknown"]


@pytest.mark.parametrize(
    ("secret", "kind"),
    [
        ("jo@example.org", "email"),
        ("(415) 555-0132", "phone"),
        ("4111 1111 1111 1111", "card"),
        ("221B Baker Street", "address"),
        ("TKT-881", "ticket"),
    ],
)
def test_personal_data_is_refused_and_not_repeated(check, secret, kind):
    message = check("system", f"{PROMPT} For example {secret}.")["personal_data"]
    assert f"({kind})" in message
    assert secret not in message


def test_an_address_that_the_parent_has_may_stay(check):
    assert check("long", parent("long") + "Be kind.") == {}


@pytest.mark.parametrize(
    ("strategy", "content", "code"),
    [
        ("system", "  " + PROMPT.replace(" ", "\n"), "identical"),
        ("system", PROMPT.replace("Never", "Always"), "protected_text"),
        ("long", "Be brief.", "gutted"),
        ("long", "word " * 100_000, "too_large"),
        ("limits", {"items": 5, "people": {}}, "identical"),
        ("limits", {"items": "many", "people": {}}, "invalid"),
        ("limits", {"people": {}}, "setting_dropped"),
        ("limits", {"items": 5, "people": {"jo@example.org": "boosted"}}, "personal_data"),
        ("alarm", {"threshold": 0.5, "treshold": 0.6}, "setting_unknown"),
        ("alarm", {"threshold": True}, "invalid"),
        ("cited", {"pattern": "(?=a)"}, "invalid"),
        ("queues", {"routes": {"billing": {}}}, "route_dropped"),
        ("queues", {"routes": ROUTES | {"new": {}}}, "route_unknown"),
        (
            "queues",
            {"routes": ROUTES | {"other": {"examples": [{"text": "hi", "run": "r1"}]}}},
            "examples_from_runs",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_kind_refuses_what_its_agent_could_not_use(check, strategy, content, code):
    assert check(strategy, content).keys() == {code}


@pytest.mark.parametrize(
    ("strategy", "content"),
    [
        ("limits", {"items": 3, "people": {"Sam": "boosted"}}),
        ("alarm", {"threshold": 1}),
        ("cited", {"pattern": "a|b"}),
        ("queues", {"routes": ROUTES | {"other": {"examples": [{"text": "hello"}]}}}),
    ],
)
def test_each_kind_accepts_a_sound_change(check, strategy, content):
    assert check(strategy, content) == {}


@pytest.mark.parametrize("quote", ["my parcel never arrived at all", "order 8812345"])
def test_a_candidate_may_not_quote_the_runs_it_came_from(quote):
    sources = ["My parcel never arrived at all!", "Where is 8812345?"]
    problems = guard(from_mapping(AGENT), "system", PROMPT, f"{PROMPT} {quote}", sources=sources)
    assert [problem.code for problem in problems] == ["quotes_a_run"]
