"""Versions of a strategy, and the record that tells agents which to serve."""

from typing import Any, Literal

from msgspec import Struct

from trimtab.schemas.fields import SHARED, Arm, Count, Id, Kind, Label, Name, Share, Tenant, Time
from trimtab.schemas.hashing import draw

VersionStatus = Literal["candidate", "active", "retired", "rejected"]


class Content(Struct, frozen=True, kw_only=True):
    """A version as an agent needs it: a prompt's text or messages, and else an object."""

    version: Count
    hash: Label
    value: Any


class Experiment(Struct, frozen=True, kw_only=True):
    """A comparison on live traffic between the active version and one other.

    A unit is in the candidate arm when its draw is below `share`. The draw is the first six
    bytes of SHA-256(UTF-8 of `salt:unit`), big-endian, divided by 2^48. In a canary the
    candidate is `other`; in a watch it is the active version, and `other` is its parent.
    """

    id: Id
    stage: Literal["canary", "watch"]
    salt: Label
    share: Share
    other: Content

    def arm(self, unit: str) -> Arm:
        return "candidate" if draw(self.salt, unit) < self.share else "control"

    def serves_other(self, arm: Arm) -> bool:
        return (arm == "candidate") == (self.stage == "canary")


class Serving(Struct, frozen=True, kw_only=True):
    """The whole serving state of one strategy, keyed `AGENT/STRATEGY/TENANT`.

    Readers keep the highest (`generation`, `epoch`). With no `active` version the record is a
    removal: the reader falls back to the shared record, then to the agent's file.

    Content that was read before `erased_epoch` must be dropped, whatever its hash: examples have
    been erased from versions since.
    """

    agent: Name
    strategy: Name
    tenant: Tenant = SHARED
    kind: Kind
    generation: int
    epoch: Count
    at: Time
    active: Content | None
    experiment: Experiment | None = None
    erased_epoch: Count = 0

    @property
    def key(self) -> str:
        return f"{self.agent}/{self.strategy}/{self.tenant}"

    @property
    def rank(self) -> tuple[int, int]:
        return self.generation, self.epoch


class Version(Struct, frozen=True, kw_only=True):
    """A version as the ledger keeps it. Only its status ever changes, except by an erasure."""

    agent: Name
    strategy: Name
    tenant: Tenant = SHARED
    kind: Kind
    number: Count
    parent: Count | None
    hash: Label
    gist: Label = ""
    content: Any
    author: str
    summary: str
    reason: str
    status: VersionStatus
    created_at: Time
    proposal: Id | None = None

    def served(self) -> Content:
        return Content(version=self.number, hash=self.hash, value=self.content)
