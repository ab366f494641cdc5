"""The interface through which an agent sends events: to Kafka, or to a test's recorder."""

from typing import Protocol

from trimtab.schemas.catalog import Event


class OpenRun(Protocol):
    def _report_progress(self) -> None:
        """Publish that the run is still going, and its steps so far."""


class EventSink(Protocol):
    """Takes an agent's events, from any thread. Only `flush` blocks, and nothing raises."""

    @property
    def dropped(self) -> int:
        """How many events will never be delivered."""
        ...

    def send(self, event: Event) -> None: ...

    def flush(self, timeout: float) -> bool:
        """Block until all that was sent so far is delivered. Returns False on a time-out."""
        ...

    def track(self, run: OpenRun) -> None:
        """Have the run report its progress if it turns out to be a long one."""

    def untrack(self, run: OpenRun) -> None: ...
