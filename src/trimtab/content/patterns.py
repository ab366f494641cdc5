"""Users' own patterns, matched by RE2, which takes linear time whatever the pattern or the text."""

import functools
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from trimtab.schemas import limits
from trimtab.settings import extras


class PatternError(ValueError):
    """A pattern cannot be used. The message is a predicate: its caller supplies the subject."""


@functools.lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    """The pattern as an RE2 program. Raises PatternError if it cannot be used."""
    try:
        import re2  # Not in the base install: most agents never match a pattern themselves.
    except ImportError:
        raise PatternError(f"needs RE2, from {extras.advice('patterns')}") from None
    options = re2.Options()
    options.log_errors = False
    try:
        program = re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise PatternError(
            f"is not an RE2 pattern ({cause}). RE2 has no look-around and no back-references."
        ) from None
    if program.programsize > limits.PATTERN_INSTRUCTIONS:  # At worst, each byte costs them all.
        raise PatternError(
            f"compiles to {program.programsize:,} instructions; the limit is "
            f"{limits.PATTERN_INSTRUCTIONS:,}. Write + or * in place of a large {{count}}."
        )
    return program


def fault(pattern: str) -> str | None:
    """What is wrong with a pattern. Without RE2, that is left for `apply` to find."""
    try:
        if find_spec("re2"):
            compiled(pattern)
    except PatternError as error:
        return str(error)
    return None


def spans(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the pattern matches, in order."""
    # RE2 reads UTF-8, which has no lone surrogates. Each becomes one `?`, so places are kept.
    for match in compiled(pattern).finditer(text.encode(errors="replace").decode()):
        yield match.span()


def found(pattern: str, text: str) -> bool:
    return next(spans(pattern, text), None) is not None
