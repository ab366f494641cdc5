"""What is wrong with a definition or a candidate."""

import difflib
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from trimtab.schemas import limits

_LONGEST_WORD = 64  # Comparing two takes cubic time at worst.


class Problem(Struct, frozen=True):
    """One thing that is wrong. `path` is its place in the agent file, if it has one."""

    code: str
    message: str
    path: tuple[str, ...] = ()


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no known word is close."""
    if len(word) > _LONGEST_WORD:
        return ""
    close = difflib.get_close_matches(word, list(islice(known, limits.DECLARED)), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""
