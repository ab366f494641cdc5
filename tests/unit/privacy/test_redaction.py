import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.privacy.redaction import finds, redact, redact_value

FOUND = {
    "email": ["jo.b+x@mail.example.co.uk", "zoë@exämple.de"],
    "phone": [
        *("+44 20 7946 0958", "+14155550132", "+1 (415) 555-0132", "(415) 555-0132"),
        *("415-555-0132", "415.555.0132", "555 123 4567", "1-800-555-0199", "4155550132"),
        *("020 7946 0958", "07700 900123", "06 12 34 56 78"),
    ],
    "card": [
        *("4111 1111 1111 1111", "1234-5678-9012-3456", "4111111111111111"),
        *("3782 822463 10005", "378282246310005"),
    ],
    "account": ["GB82 WEST 1234 5698 7654 32", "123-45-6789"],
    "address": [
        *("221B Baker Street", "742 Evergreen Terrace", "350 5th Avenue", "12 elm street"),
        *("1600 N. Main St", "9 O'Connell Place", "Hauptstraße 5", "PO Box 12", "8 rue de Rivoli"),
    ],
    "key": ["sk-" + "a1" * 12, "ghp_" + "x" * 30, "AKIA" + "A" * 16, "AIza" + "b" * 35],
}
ORDINARY = [
    "2024-01-15 2024-01-16, 15/01/2024, 01.02.2024, 01022024, 20240115103000 or 2024-01-15 10:30",
    "From 09:00-17:00, or 0900-1700, in 2021 2022 2023 2024, at 2024-01-15T10:30:00+01:00",
    "$1,299.99, 1 000 000 EUR, £2500000000, 3.14159265358979, 5000000000 bytes, 100-200 words",
    "v1.2.3, 10.0.19045.3803, react@18.2.0, 192.168.100.1000, ISO 8601, RFC 3339, 1920x1080",
    '{"at": 1700000000, "ms": 1700000000000, "us": 1700000000000000, "n": [100, 200, 3000]}',
    "00000000-0000-0000-0000-000000000000 or 550e8400-e29b-41d4-a716-446655440000",
    "Go 3 steps down the road. Give 2 valid street names. Use pk_customer_orders_table.",
    "Mention @support. See https://example.com:8080/a?b=1. At 10:30 Main Street closes.",
]


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, texts in FOUND.items() for t in texts])
def test_each_shape_is_replaced_whole_by_its_kind(kind, text):
    assert redact(f"It is {text}, they said.") == f"It is [{kind}], they said."


@pytest.mark.parametrize("text", ORDINARY)
def test_dates_prices_versions_and_ids_stay(text):
    assert redact(text) == text


def test_secrets_are_found_by_their_setting_too():
    assert redact("postgres://app:hunter2@db/x") == "postgres://[key]@db/x"
    assert redact("Bearer " + "a1" * 15) == "Bearer [key]"
    assert redact("-----BEGIN PRIVATE KEY-----\nAB+c\n-----END PRIVATE KEY----- ok") == "[key] ok"


def test_finds_that_overlap_leave_no_part_of_either():
    assert redact("é ID jo@example.org!", {"id": r"ID \w+"}) == "é [id]!"


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    text = "a" * 50_000 + "!"
    assert redact(text, {"slow": r"^(a+)+$"}) == text


def test_past_a_thousand_finds_the_rest_of_the_text_is_withheld():
    assert redact("x " * 5000 + "end", {"x": "x"}) == "[x] " * 999 + "[x]"


def test_a_pattern_that_matches_nothing_at_all_adds_no_marks():
    assert redact("ab\ud800 7", {"n": r"\d*"}) == "ab\ud800 [n]"


def test_keys_are_redacted_but_not_the_run_that_an_example_cites():
    value = {"jo@example.org": [{"text": "4155550132", "run": "4155550132"}]}
    assert redact_value(value) == {"[email]": [{"text": "[phone]", "run": "4155550132"}]}


@given(st.lists(st.sampled_from([t for texts in FOUND.values() for t in texts] + ORDINARY)))
def test_nothing_is_found_in_what_was_redacted(pieces):
    assert finds(redact("; ".join(pieces))) == set()
