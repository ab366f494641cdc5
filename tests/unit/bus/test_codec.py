import contextlib
import json
import math
from pathlib import Path

import pytest
from aiokafka import ConsumerRecord
from hypothesis import given
from hypothesis import strategies as st

from trimtab.bus.codec import EventError, decode, deeper_than, encode, encode_checked
from trimtab.bus.dead_letters import dead_letter
from trimtab.schemas.catalog import COMMANDS, EVENT_TYPES, RUNS
from trimtab.schemas.tasks import Task

EXAMPLES = Path(__file__).parents[3] / "schemas/examples"
SAMPLES = [
    (event, path.read_bytes())
    for event in EVENT_TYPES
    for path in sorted(EXAMPLES.glob(f"{event.name.removeprefix('trimtab.')}/*.json"))
]
RUN = b'{"id":"r","agent":"a","status":"running","started_at":"2026-03-02T09:15:00Z","input":%s}'
splinters = st.binary(max_size=6) | st.sampled_from([b"\\u0000", b"\\ud800", b"NaN", b"9" * 5000])


@given(st.sampled_from(SAMPLES), st.integers(0, 999), st.integers(0, 4), splinters, st.booleans())
def test_any_bytes_give_an_event_or_an_event_error(sample, place, cut, splinter, alone):
    event_type, value = sample
    place %= len(value)
    value = splinter if alone else value[:place] + splinter + value[place + cut :]
    with contextlib.suppress(EventError):
        event = decode(event_type.topic, [("ce_type", event_type.name.encode())], value)
        assert isinstance(event, event_type.struct)
        assert encode_checked(event).type == event_type.name


characters = st.text(st.sampled_from('a"\\u0[{é😀\0\ud800'), max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.floats() | characters,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(characters, inner, max_size=1),
    max_leaves=5,
)


def storable(value):
    match value:
        case str():
            return value.replace("\0", "\ufffd").replace("\ud800", "\ufffd")
        case float() if not math.isfinite(value):
            return None
        case list():
            return list(map(storable, value))
        case dict():
            return {storable(key): storable(item) for key, item in value.items()}
    return value


@given(values)
def test_any_value_arrives_unchanged_but_for_what_cannot_be_stored(value):
    assert decode(RUNS, [], RUN % json.dumps(value).encode()).input == storable(value)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (rb'"a\u0000"', "a\ufffd"),
        (rb'"\ud800"', "\ufffd"),
        (b'"\xff"', "\ufffd"),
        (b"[NaN]", [None]),
    ],
)
def test_what_other_encoders_emit_is_read(written, read):
    assert decode(RUNS, [], RUN % written).input == read


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "no value"),
        (b"{}", "missing required field `id`"),
        (RUN.replace(b"00Z", b"00") % b"1", "started_at"),
        (RUN % (b"[" * 9999 + b"]" * 9999), "levels deep"),
        (RUN % (b'"' + b"x" * 10**6 + b'"'), "the limit is 1,000,000"),
    ],
    ids=["tombstone", "empty", "no offset", "deep", "large"],
)
def test_a_refusal_names_its_cause(value, reason):
    with pytest.raises(EventError, match=reason):
        decode(RUNS, [], value)


@pytest.mark.parametrize("headers", [[], [("ce_type", None)], [("ce_type", b"\xff")]])
def test_a_topic_of_many_types_needs_a_known_type(headers):
    with pytest.raises(EventError, match="this topic carries"):
        decode(COMMANDS, headers, b"{}")


def test_an_event_that_readers_would_refuse_is_refused_before_it_is_sent():
    assert encode_checked(Task(id="t", agent="briefing")).topic == "tasks.briefing"
    with pytest.raises(EventError, match="agent"):
        encode_checked(Task(id="t", agent="no/slash"))


@given(st.text('[]{}"\\', max_size=20), st.integers(0, 8))
def test_depth_ignores_brackets_in_text(text, depth):
    value = b"[" * depth + json.dumps(text).encode() + b"]" * depth
    assert deeper_than(value, 4) == (depth > 4)


@given(st.lists(st.text('[]{}"\\a', max_size=6), max_size=8))
def test_depth_is_found_between_any_texts(texts):
    value = []
    for text in texts:
        value = [text, {text: value}, text]
    depth = 2 * len(texts) + 1
    assert deeper_than(json.dumps(value).encode(), depth - 1)
    assert not deeper_than(json.dumps(value).encode(), depth)


def test_the_largest_record_still_makes_a_dead_letter_that_fits():
    junk = b"\x01" * 2_000_000
    headers = [("\x01" * 999, junk)] * 99
    record = ConsumerRecord("t", 0, 1, 0, 0, junk, junk, None, len(junk), len(junk), headers)
    letter = dead_letter(record, "scorer", "\x01" * 9999)
    assert letter.truncated
    assert encode(letter).key == "t/0/1"
