"""The names that people give to columns."""

import re

_SEPARATORS = re.compile(r"[\s_\-\ufeff\u200b]+")


def key(name: str) -> str:
    """A column's name in lower case, without spaces, hyphens and underscores."""
    return _SEPARATORS.sub("", name).casefold()


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(key, names.split()))


TEXT = _keys(
    "text input query question prompt message ticket utterance sentence request body content "
    "description input_text message_text ticket_text"
)
LABEL = _keys(
    "label expected category intent queue class target route topic answer "
    "expected_answer expected_label expected_output"
)
