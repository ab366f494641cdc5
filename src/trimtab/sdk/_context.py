"""The current run and the current W3C trace context, for each task and thread."""

import sys
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

from trimtab.schemas import runs
from trimtab.schemas.tracing import valid_traceparent

if TYPE_CHECKING:
    from trimtab.sdk._run import Run

current_run: "ContextVar[Run | None]" = ContextVar("trimtab_run", default=None)
"""Lets a wrapped model client find the run that is calling it."""


class Observer(Protocol):
    """Records steps of a run on the agent's behalf. Neither method may raise."""

    def on_step(self, step: runs.Step) -> None:
        """The run has recorded this step."""

    def close(self) -> None:
        """The run is ending: record whatever is still open."""


def traceparent(given: object) -> str | None:
    """The `traceparent` given, or else that of OpenTelemetry's current span, if it is loaded."""
    if given is not None:
        return valid_traceparent(given)
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return None
    try:
        span = trace.get_current_span().get_span_context()
        if span.is_valid:
            return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
    except AttributeError:  # Another thread is still importing it.
        pass
    return None
