import jsonschema
import pytest
from msgspec.structs import replace

from tests.unit.skills.examples import orders, skill_of, tracking
from trimtab.skills.matcher import Matcher, claude_tool

ORDERS, TRACKING = skill_of(orders), skill_of(tracking)


def embed(texts):
    return [["track" in text or "parcel" in text, "each" in text] for text in texts]


@pytest.mark.parametrize(
    ("task", "match"),
    [
        (TRACKING.name, TRACKING),
        (ORDERS.fingerprint, ORDERS),
        ("Show my ORDERS, not the parcel", ORDERS),
        ("where is my parcel?", TRACKING),
        ("a border dispute", None),
        ("", None),
    ],
)
def test_a_skill_is_found_by_name_then_trigger_then_meaning(task, match):
    assert Matcher([ORDERS, TRACKING], embed).find(task) == match


def test_a_tie_between_triggers_is_no_match_and_a_longer_phrase_wins():
    assert Matcher([ORDERS, TRACKING]).find("track my order") is None
    specific = replace(TRACKING, trigger=("track order",))
    assert Matcher([ORDERS, specific]).find("track my order") == specific


def test_the_claude_tool_takes_exactly_the_skills_inputs():
    tool = claude_tool(ORDERS)
    schema = jsonschema.Draft202012Validator(tool["input_schema"])
    assert tool["name"] == "customer-then-each-order"
    assert [schema.is_valid(x) for x in ({"email": "a"}, {"email": 1}, {})] == [True, False, False]
