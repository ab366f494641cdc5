"""What the demo shows while it runs, and reports at its end."""

from typing import Protocol

from msgspec import Struct

from trimtab.operations.reports.views import Why
from trimtab.schemas.decisions import Decision
from trimtab.schemas.failures import FailureGroup


class VersionScore(Struct, frozen=True):
    version: int
    accuracy: float
    runs: int


class Progress(Struct, frozen=True):
    planned: int
    done: int
    versions: list[VersionScore]


class Report(Struct, frozen=True, kw_only=True):
    """A demo's result: holdout accuracies, and what the gate promoted or rolled back unaided."""

    agent: str
    baseline_accuracy: float
    final_accuracy: float
    runs: int
    promotions: int
    rollbacks: int
    versions: list[VersionScore]


class ModelReport(Report, frozen=True, kw_only=True):
    """`why` explains the active version. `tokens` were read and written, by agent and analyst."""

    model: str
    queues: list[str]
    failures: list[FailureGroup]
    why: Why
    tokens: int


class Display(Protocol):
    def say(self, message: str) -> None: ...

    def decided(self, decision: Decision) -> None: ...

    def update(self, progress: Progress) -> None: ...
