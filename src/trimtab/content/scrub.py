"""Replaces what JSON can carry and UTF-8 or PostgreSQL cannot: NUL and lone surrogates."""

import json
import re
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def scrub_text(text: str) -> str:
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def scrub(value: Any) -> Any:
    """A JSON value with all its text, keys too, made storable."""
    if isinstance(value, str):
        return scrub_text(value)
    if isinstance(value, dict):
        return {scrub(key): scrub(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [scrub(item) for item in value]
    return value


def decode_loosely(text: bytes) -> Any:
    """Decode JSON that has lone surrogates, NaN or bad UTF-8, replacing them. It is slow."""
    return scrub(json.loads(text.decode("utf-8-sig", "replace"), parse_constant=lambda _: None))
