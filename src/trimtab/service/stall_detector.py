"""Detects work that a service has started and cannot finish, for readiness and alerts."""

import contextlib
import time
from collections.abc import Callable, Iterator

from prometheus_client import Gauge

from trimtab.service import metrics


class StallDetector:
    """Reports work as stalled once one attempt, with its retries, has lasted `patience` seconds.

    A service with nothing to do has not stalled, and neither has one that is behind but moving.
    """

    def __init__(self, patience: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._patience = patience
        self._clock = clock
        self._since: dict[str, list[float]] = {}

    def on_topic(self, topic: str) -> contextlib.AbstractContextManager[None]:
        """Watch the applying of a topic's events."""
        return self._watch(topic, metrics.STOPPED)

    def on_job(self, job: str) -> contextlib.AbstractContextManager[None]:
        """Watch any other work, such as a timer's or the outbox's."""
        return self._watch(job, metrics.JOB_STALLED)

    def stalled(self) -> list[str]:
        """The names of the topics and jobs that have stalled."""
        return sorted(filter(self._has_stalled, self._since))

    def _has_stalled(self, name: str) -> bool:
        return any(self._clock() - since >= self._patience for since in self._since[name])

    @contextlib.contextmanager
    def _watch(self, name: str, gauge: Gauge) -> Iterator[None]:
        if name not in self._since:
            self._since[name] = []
            gauge.labels(name).set_function(lambda: self._has_stalled(name))
        self._since[name].append(since := self._clock())
        try:
            yield
        finally:
            self._since[name].remove(since)
