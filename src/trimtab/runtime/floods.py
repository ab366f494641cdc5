"""Tells a flood of unusable events from the odd one."""

_EVENTS_PER_LETTER = 10


class Allowance:
    """The dead letters that one topic may have: a tenth of its events, and `burst` beyond that.

    A long healthy past saves up no more than `burst`. With a `burst` of 0 there is no limit.
    """

    def __init__(self, burst: int) -> None:
        self._most = burst * _EVENTS_PER_LETTER
        self._credit = self._most

    def earn(self, events: int) -> None:
        """Call with each batch, before any of it is refused."""
        self._credit = min(self._credit, self._most) + events

    def spend(self) -> bool:
        """Whether one more dead letter is allowed."""
        if self._credit < _EVENTS_PER_LETTER:
            return not self._most
        self._credit -= _EVENTS_PER_LETTER
        return True
