"""The parts in which a run arrives by OpenTelemetry. The scorer puts them together."""

from typing import Annotated

from msgspec import Meta, Struct

from trimtab.schemas.fields import SHARED, Id, Label, Name, Tenant, Time
from trimtab.schemas.runs import Run, Served, Step

MOST_SPANS = 2000
"""Of one trace, that may wait for its run at one time."""


class Facts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Fields of a run that any span may set. `conversation` is the unit if no span names one."""

    unit: Id | None = None
    conversation: Id | None = None
    tenant: Tenant = SHARED
    model: Label | None = None
    strategies: dict[Name, Served] = {}
    labels: dict[Label, Label] = {}


class Span(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One span. An invocation of an agent has a `run`; one that only states facts has no `step`.

    `agent` is set where the span names one that its sender may report for.
    """

    id: Id
    started_at: Time
    ended_at: Time
    parent: Id | None = None
    agent: Name | None = None
    facts: Facts = Facts()
    step: Step | None = None
    run: Run | None = None


class Spans(Struct, frozen=True, kw_only=True):
    """Some spans of one trace, in any order. They may join the runs of `agents`, and no others."""

    trace_id: Id
    agents: Annotated[tuple[Name, ...], Meta(min_length=1)]
    spans: tuple[Span, ...]
