"""W3C Trace Context, by which a run is found from a distributed trace, and the trace from it."""

import re

_TRACEPARENT = re.compile(
    r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
)


def valid_traceparent(value: object) -> str | None:
    """The value, if it is a `traceparent`. Anything else is ignored, as the standard asks."""
    found = _TRACEPARENT.fullmatch(value) if isinstance(value, str) else None
    return found[0] if found else None
