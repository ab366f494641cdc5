"""Puts users' content into a question as data: redacted, of a known size, and inside JSON."""

from typing import Any

import msgspec

from trimtab.kinds import KINDS
from trimtab.privacy.redaction import finds, redact_value
from trimtab.schemas.definition import Definition

_BYTES_PER_TOKEN = 3


def estimate_tokens(value: object) -> int:
    """A token count that errs high on English prose, made with no call to the API."""
    return len(msgspec.json.encode(value)) // _BYTES_PER_TOKEN + 1


def redacted(value: Any, definition: Definition) -> Any:
    """The value as plain JSON, with its text redacted.

    This must come before cutting or encoding, either of which can break a pattern's match. What the
    agent file's own prompts hold, such as a support address, is their author's to send.
    """
    own = definition.privacy.patterns
    prompts = [s.content for s in definition.strategies.values() if KINDS[s.kind].is_text]
    return redact_value(msgspec.to_builtins(value), own, keep=finds(prompts, own))


def trimmed(value: Any, tokens: int) -> Any:
    """The value if it fits, or else the start and the end of its text, with the cut marked."""
    if estimate_tokens(value) <= tokens:
        return value
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    half = min(len(text), tokens * _BYTES_PER_TOKEN) // 2
    while half and estimate_tokens(cut := f"{text[:half]} [cut] {text[-half:]}") > tokens:
        half = half * 9 // 10
    return cut if half else "[cut]"


def as_data(value: Any, definition: Definition) -> str:
    """The value, redacted, as JSON. No text in it can end its string and pose as the question."""
    return msgspec.json.encode(redacted(value, definition)).decode()
