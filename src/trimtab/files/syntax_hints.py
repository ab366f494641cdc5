"""Explains syntax errors that parsers report badly, such as those of text pasted from a chat."""

import re
from collections.abc import Mapping

FENCE = "is a Markdown fence. Delete it."
PASTED = {
    re.compile(r"^```"): FENCE,
    re.compile(r"^\s*//"): "is a // comment, which this format does not have. Delete it.",
    re.compile(r"^ *\xa0|[:=-]\xa0|\xa0="): "has a no-break space. Use a plain one.",
}


def likely_cause(text: str, line: int, hints: Mapping[re.Pattern[str], str] = PASTED) -> str:
    """A sentence on a known mistake in the line where a parser stopped or the one before, or ""."""
    first = max(line - 1, 1)
    for number, written in enumerate(text.split("\n", line)[first - 1 : line], first):
        for pattern, advice in hints.items():
            if pattern.search(written):
                return f" Line {number} {advice}"
    return ""
