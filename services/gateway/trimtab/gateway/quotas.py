"""Bounds how much each token may send."""

import math
import time
from collections.abc import Callable
from http import HTTPStatus

from trimtab.gateway.refusals import RefusedError

BURST_SECONDS = 30
OVERHEAD_BYTES = 1024
"""What a request, and each event that is made of it, counts for beside the body."""


class Quotas:
    """A token bucket for each token, in bytes, on one replica. A rate of 0 is no limit.

    A request is admitted while its bucket is not empty, and charged as its size becomes known. So
    none is too large for the quota, and what one overdraws delays the next.
    """

    def __init__(self, bytes_per_second: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = bytes_per_second
        self._clock = clock
        self._full_at: dict[str, float] = {}

    def admit(self, token: str) -> None:
        """Raises RefusedError, which says how long to wait. A refusal is not charged."""
        wait = self._full_at.get(token, -math.inf) - BURST_SECONDS - self._clock()
        if wait > 0:
            message = (
                f"This token is past its quota of {self._rate:,} bytes a second. "
                "Send less, or raise the gateway's `gateway_quota_bytes`."
            )
            raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, message, retry_seconds=math.ceil(wait))
        self.charge(token, OVERHEAD_BYTES)

    def charge(self, token: str, size: int) -> None:
        if self._rate:
            since = max(self._full_at.get(token, -math.inf), self._clock())
            self._full_at[token] = since + size / self._rate
