"""Escapes invisible characters, with which a text could mislead its reader."""

import re

# Controls could move a cursor, direction marks reorder a line, and tags spell unseen words.
_HIDING = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)


def visible(text: str) -> str:
    """The text with each control, direction or tag character written as its escape."""
    return _HIDING.sub(lambda match: ascii(match.group())[1:-1], text)
