"""What each strategy serves now, and which version a unit gets."""

import asyncio
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct, structs

from trimtab.bus.follower import highest, reconcile
from trimtab.schemas.fields import SHARED, Arm, Kind
from trimtab.schemas.runs import Served
from trimtab.schemas.versions import Content, Serving

SERVED = "trimtab.served."
"""Starts the name of the span attribute that says how a strategy was served."""


class Assignment(Struct, frozen=True, kw_only=True):
    """The version that one unit gets.

    Report `served` under the run's `strategies`, or set `attributes` on any span of its trace.
    """

    kind: Kind
    content: Any
    served: Served
    attributes: dict[str, str]


class Servings:
    """A copy of the `versions` topic. `changed` is set, and replaced, whenever a record comes."""

    def __init__(self) -> None:
        self.records: dict[str, Serving] = {}
        self.changed = asyncio.Event()

    def receive(self, records: list[Serving], complete: bool) -> None:
        self.records = (reconcile if complete else highest)(self.records, records)
        self.wake()

    def wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()


def find(records: Mapping[str, Serving], agent: str, strategy: str, tenant: str) -> Serving | None:
    """The tenant's record, or else the shared one. A removal counts as absent."""
    found = (records.get(f"{agent}/{strategy}/{each}") for each in (tenant, SHARED))
    return next((r for r in found if r and r.active and r.strategy == strategy), None)


def assign(record: Serving, unit: str, tenant: str) -> Assignment:
    content, served = _served(record, record.experiment.arm(unit) if record.experiment else None)
    attributes = {
        "trimtab.unit": unit,
        **({"trimtab.tenant": tenant} if tenant else {}),
        SERVED + record.strategy: msgspec.json.encode(served).decode(),
    }
    return Assignment(kind=record.kind, content=content.value, served=served, attributes=attributes)


def recall(record: Serving | None, version: int, arm: Arm | None, started_at: datetime) -> Served:
    """How a run was served, as far as its version's number and perhaps its arm can prove.

    The share may have been another before the record's time, and the gate's test needs the true
    one. So a run that began earlier stays out of the experiment, whichever its arm.
    """
    if record is None:
        return Served(version=version)
    for each in (arm, None, "control", "candidate"):
        content, served = _served(record, each)
        if content.version == version:
            if each == arm and record.at <= started_at:
                return served
            return structs.replace(served, epoch=0, experiment=None, arm=None, share=None)
    return Served(version=version, tenant=record.tenant)


def _served(record: Serving, arm: Arm | None) -> tuple[Content, Served]:
    assert record.active is not None
    content, experiment = record.active, record.experiment
    drawn: dict[str, Any] = {}
    if experiment and arm:
        content = experiment.other if experiment.serves_other(arm) else content
        drawn = {"experiment": experiment.id, "arm": arm, "share": experiment.share}
    return content, Served(
        version=content.version,
        hash=content.hash,
        epoch=record.epoch,
        tenant=record.tenant,
        **drawn,
    )
