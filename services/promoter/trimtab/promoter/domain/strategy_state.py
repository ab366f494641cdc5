"""One strategy's state while the promoter changes it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from msgspec import structs

from trimtab.content.values import gist
from trimtab.kinds import KINDS
from trimtab.kinds.guards import check_content
from trimtab.kinds.protocol import StrategyKind
from trimtab.promoter.domain.phases import TRANSITIONS
from trimtab.promoter.records import Lineage
from trimtab.schemas.commands import Actor
from trimtab.schemas.decisions import Decision, DecisionKind
from trimtab.schemas.definition import Definition, Plan, Strategy
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.versions import Version, VersionStatus

GATE = Actor(name="gate", role="system")


class RefusalError(Exception):
    """A request cannot be granted. It is raised before anything has changed."""


@dataclass(frozen=True)
class Trigger:
    """Why and when the promoter acts. `cause` is the id of the command or event, if any."""

    now: datetime
    new_id: Callable[[], str]
    actor: Actor = GATE
    cause: str | None = None

    def decision(
        self, kind: DecisionKind, agent: str | None, reason: str, **facts: Any
    ) -> Decision:
        facts.setdefault("actor", self.actor)
        return Decision(
            id=self.new_id(),
            at=self.now,
            kind=kind,
            agent=agent,
            reason=reason,
            cause=self.cause,
            **facts,
        )


@dataclass
class StrategyState:
    """A working copy of one lineage, which a unit of work saves whole or not at all.

    `versions` has every version, but content only for the new ones, the active one
    and its parent. `proposals` has those that are unsettled, oldest first, and the active
    version's.
    """

    trigger: Trigger
    definition: Definition
    frozen: bool
    lineage: Lineage
    versions: dict[int, Version]
    proposals: dict[str, Proposal]
    decisions: list[Decision] = field(default_factory=list)

    @property
    def now(self) -> datetime:
        return self.trigger.now

    @property
    def declared(self) -> Strategy:
        return self.definition.strategy(self.lineage.strategy)

    @property
    def kind(self) -> StrategyKind:
        return KINDS[self.lineage.kind]

    @property
    def plan(self) -> Plan:
        return self.definition.plan(self.lineage.strategy)

    @property
    def active(self) -> Version:
        return self.versions[self.lineage.active]

    def spend_budget(self) -> float:
        """Count an attempt against the budget of error, and return its level."""
        before = self.lineage.budget_left
        self.update(attempts=self.lineage.attempts + 1, budget=before.spend(self.now))
        return before.alpha(self.now)

    def open_proposals(self) -> list[Proposal]:
        return [p for p in self.proposals.values() if p.phase.status == "open"]

    def faults(self, number: int) -> list[str]:
        """Why today's agent file rules out a version whose content is loaded, as predicates."""
        found = check_content(self.versions[number].content, self.declared)
        return [problem.message.removesuffix(".") + "." for problem in found]

    def new_faults(self, number: int) -> list[str]:
        """Those of a version's faults that the active version does not have too."""
        faults = self.faults(number)
        shared = self.faults(self.lineage.active) if faults else []
        return [fault for fault in faults if fault not in shared]

    def update(self, **changes: Any) -> None:
        self.lineage = structs.replace(self.lineage, **changes)

    def serve(self, **changes: Any) -> None:
        """Change what agents are given. Each such change has a later epoch."""
        self.update(epoch=self.lineage.epoch + 1, changed_at=self.now, **changes)

    def add_version(self, **fields: Any) -> Version:
        lineage, number = self.lineage, max(self.versions, default=0) + 1
        self.versions[number] = Version(
            agent=lineage.agent,
            strategy=lineage.strategy,
            tenant=lineage.tenant,
            kind=lineage.kind,
            number=number,
            gist=gist(fields["content"]),
            created_at=self.now,
            **fields,
        )
        return self.versions[number]

    def mark(self, number: int, status: VersionStatus) -> None:
        self.versions[number] = structs.replace(self.versions[number], status=status)

    def amend(self, proposal: Proposal, **changes: Any) -> Proposal:
        current = self.proposals[proposal.id]
        if structs.replace(current, **changes) != current:
            self.proposals[proposal.id] = structs.replace(current, updated_at=self.now, **changes)
        return self.proposals[proposal.id]

    def move(self, proposal: Proposal, phase: Phase, note: str, **changes: Any) -> Proposal:
        """Change phase. An experiment ends when its proposal leaves it, whatever the way."""
        before = self.proposals[proposal.id].phase
        if phase not in TRANSITIONS[before]:
            raise AssertionError(f"a proposal cannot go from {before} to {phase}")
        if self.lineage.experiment and self.lineage.experiment.proposal == proposal.id:
            self.serve(experiment=None)
        if phase in (Phase.REJECTED, Phase.SUPERSEDED):
            self.mark(proposal.version, "rejected")
        return self.amend(proposal, phase=phase, note=note, **changes)

    def decide(
        self, kind: DecisionKind, reason: str, proposal: Proposal | None = None, **facts: Any
    ) -> None:
        lineage = self.lineage
        if proposal:
            evidence = tuple(self.proposals[proposal.id].evidence.values())
            facts = {
                "proposal": proposal.id,
                "version": proposal.version,
                "evidence": evidence,
            } | facts
        place = {"strategy": lineage.strategy, "tenant": lineage.tenant, "epoch": lineage.epoch}
        self.decisions.append(self.trigger.decision(kind, lineage.agent, reason, **place, **facts))
