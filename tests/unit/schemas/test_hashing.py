"""Every expected value is from `printf %s TEXT | sha256sum`, as another language would get it."""

import msgspec
import pytest

from trimtab.schemas.hashing import digest, draw, reserve_draw
from trimtab.schemas.verifiers import Verifier


@pytest.mark.parametrize(
    ("salt", "unit", "six_bytes"),
    [
        ("experiment-3", "reader-17", 0xCE492CC5AF9D),
        ("experiment-4", "reader-17", 0x7044177B14D6),
        ("s", "café 東京", 0x2BB1660AAAB9),
    ],
)
def test_a_draw_is_the_start_of_the_hash_of_salt_and_unit(salt, unit, six_bytes):
    assert draw(salt, unit) == six_bytes / 2**48


def test_the_reserve_is_salted_by_the_agent():
    assert reserve_draw("briefing", "reader-17") == 0xA412149D5FE7 / 2**48


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Hello", "c25bf945aaff8fe16826d3c1ef117044"),
        ("é\n", "d7cacaecd26f631e9e758a76af59fe78"),
        ({"b": [1, 0.5, None], "a": {"z": True, "y": ""}}, "2a83f010c4f9beaa310fa711ebd8cdba"),
    ],
)
def test_a_digest_is_the_hash_of_compact_json_with_sorted_keys(value, expected):
    assert digest(value) == expected


@pytest.mark.parametrize(
    ("fields", "version"),
    [
        ({"type": "feedback"}, "4d306aa284d7"),
        ({"type": "feedback", "range": [0, 1], "matures": "0s", "margin": "9%"}, "4d306aa284d7"),
        ({"type": "python", "function": "a:b", "matures": "1h", "settings": {}}, "0b5bf2c258e2"),
    ],
)
def test_a_verifiers_version_is_the_digest_of_what_was_chosen_about_its_scores(fields, version):
    assert msgspec.convert(fields, Verifier).fingerprint == version
