"""Failure groups: failed runs that are alike."""

from typing import Literal, NamedTuple

from msgspec import Struct

from trimtab.schemas.fields import SHARED, Count, Id, Name, Tenant, Time

FaultKind = Literal["tool", "error", "format", "field", "answer", "meaning", "other"]
Trend = Literal["rising", "falling", "steady"]


class Fault(NamedTuple):
    """What went wrong in a run.

    `subject` is the tool, the error, the field, the expected answer or, for `meaning`, the text of
    the run that the others resemble.
    """

    kind: FaultKind
    subject: str = ""


class Incidence(Struct, frozen=True):
    """Of `runs` scored runs, `count` are in a group."""

    count: Count
    runs: Count


class FailureGroup(Struct, frozen=True, kw_only=True):
    """The runs with one fault: `count` of the newest `runs` that the strategy's learner may read.

    `trend` compares the newer half of those with the older. `examples` are ids of runs, and
    `versions` has the group's incidence under each version of the strategy.
    """

    id: Id
    agent: Name
    strategy: Name
    tenant: Tenant = SHARED
    kind: FaultKind
    subject: str
    description: str
    count: Count
    runs: Count
    trend: Trend
    examples: tuple[Id, ...]
    versions: dict[int, Incidence]
    counted_at: Time

    @property
    def fault(self) -> Fault:
        return Fault(self.kind, self.subject)
