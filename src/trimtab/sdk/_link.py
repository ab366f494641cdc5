"""Where an agent's events go."""

from typing import Protocol

from trimtab.schemas.catalog import Event


class Unfinished(Protocol):
    def _report_progress(self) -> None:
        """Publish that the run is still going, and its steps so far."""


class Link(Protocol):
    """Only `flush` blocks, and nothing raises. All of it is safe to call from any thread."""

    @property
    def dropped(self) -> int:
        """How many events will never be delivered."""
        ...

    def send(self, event: Event) -> None: ...

    def flush(self, timeout: float) -> bool:
        """Whether all that was sent before the call is delivered, by the deadline."""
        ...

    def track(self, run: Unfinished) -> None:
        """Have the run report its progress if it turns out to be a long one."""

    def untrack(self, run: Unfinished) -> None: ...
