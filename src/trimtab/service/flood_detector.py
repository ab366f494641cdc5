"""Detects when too large a share of a topic's events goes to dead letters."""

import math
import time
from collections.abc import Callable

_EVENTS_PER_LETTER = 10
_FLOOD_SECONDS = 300


class FloodDetector:
    """A flood is more dead letters than a tenth of a topic's events, and `burst` beyond that.

    A long healthy past saves up no more than `burst`. With a `burst` of 0 nothing is a flood.
    """

    def __init__(self, burst: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._most = burst * _EVENTS_PER_LETTER
        self._credit = self._most
        self._clock = clock
        self._flooded_at = -math.inf

    def count_events(self, count: int) -> None:
        """Count a batch, before any of it is refused."""
        self._credit = min(self._credit, self._most) + count

    def count_letter(self) -> None:
        if self._credit >= _EVENTS_PER_LETTER:
            self._credit -= _EVENTS_PER_LETTER
        elif self._most:
            self._flooded_at = self._clock()

    def is_flooded(self) -> bool:
        """Whether there was a flood lately, so that a scrape sees even a brief one."""
        return self._clock() - self._flooded_at < _FLOOD_SECONDS
