"""Drives one agent's loop for a demo, with the tasks, feedback and commands that users have."""

import asyncio
import contextlib
import itertools
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar, cast

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.bus.publisher import open_publisher
from trimtab.datasets import Labelled
from trimtab.demo.report import Display, Progress, Report, VersionScore
from trimtab.demo.tickets import Ticket
from trimtab.errors import OperationError
from trimtab.learner.queries import windows
from trimtab.ledger.engine import open_ledger
from trimtab.operations import lookup
from trimtab.operations.sender import Sender, poll
from trimtab.promoter.queries import agents, proposals
from trimtab.promoter.queries.agents import LineageKey
from trimtab.runstore import runs
from trimtab.schemas import commands
from trimtab.schemas.cases import Case
from trimtab.schemas.decisions import Decision
from trimtab.schemas.definition import Definition
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.runs import Feedback
from trimtab.schemas.tasks import Task
from trimtab.schemas.versions import Version
from trimtab.settings import Settings

T = TypeVar("T")

_STALL_SECONDS = 7200
_SETTLE_SECONDS = 1.5
_WATCHED = (Phase.WATCH,)
_UNDECIDED = Phase.EVALUATING, Phase.WAITING


@contextlib.asynccontextmanager
async def open_driver(
    settings: Settings, name: str, strategy: str, display: Display
) -> AsyncIterator["Driver"]:
    """A driver for an agent of this name, or of the next free name on a stack that was kept."""
    async with (
        open_ledger(settings) as engine,
        open_publisher(settings, "demo") as publisher,
        engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection,
    ):
        sender = Sender(publisher, engine, commands.Actor(name="demo"), _STALL_SECONDS)
        taken = {state.definition.agent for state in await agents.agents(connection)}
        names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
        key = LineageKey(next(name for name in names if name not in taken), strategy)
        yield Driver(sender, connection, key, display)


class Driver:
    """Sends a demo's traffic and commands, and displays decisions and scores while it waits.

    `planned` is how many runs the demo expects to make: live ones, or with `counts_dry_runs` all.
    """

    def __init__(
        self, sender: Sender, connection: AsyncConnection, key: LineageKey, display: Display
    ) -> None:
        self.key = key
        self.connection = connection
        self.planned = 0
        self.counts_dry_runs = False
        self.sent = 0
        self.decisions: list[Decision] = []
        self.versions: list[VersionScore] = []
        self._sender = sender
        self._display = display
        self._objective = ""
        self._watch_runs = 0

    async def apply(self, definition: Definition) -> None:
        assert definition.objective
        self._objective = definition.objective.optimize_for
        self._watch_runs = definition.plan(self.key.strategy).watch.max_runs
        await self.command(commands.Apply, definition=definition)

    async def stream(self, tickets: Sequence[Ticket]) -> None:
        """Send tickets as tasks and their right queues as feedback; wait until all are scored."""
        agent, now = self.key.agent, datetime.now(UTC)
        for start in range(0, len(tickets), 500):
            events: list[Task | Feedback] = []
            for unit, text, queue in tickets[start : start + 500]:
                run = uuid.uuid4().hex
                events.append(Task(id=run, agent=agent, input=text, unit=unit))
                events.append(
                    Feedback(id=run, agent=agent, run_id=run, name="expected", value=queue, at=now)
                )
            await self._sender.publish(*events)
        self.sent += len(tickets)

        async def scored() -> bool:
            return sum(version.runs for version in self.versions) >= self.sent

        await self.wait(scored, "the tickets to be scored")

    async def teach(self, tickets: Sequence[Ticket]) -> None:
        """Stream a round, ask for a lesson, and wait for the verdict on what it proposes."""
        before = await windows.last_lesson(self.connection, self.key)
        await self.stream(tickets)
        await self.wait_for_watch()
        if before and before.proposal and await self._still_queued(before.proposal):
            return  # The learner pauses while that proposal is queued.
        # Drift may have woken the learner already, with nothing left for another lesson.
        if await windows.last_lesson(self.connection, self.key) == before:
            await self.command(commands.Learn)

        async def given() -> windows.LastLesson | None:
            lesson = await windows.last_lesson(self.connection, self.key)
            return None if lesson == before else lesson

        lesson = await self.wait(given, "the learner")
        if lesson.proposal is None:
            self._display.say(f"The learner proposed nothing. {lesson.outcome}")
        elif (proposal := await self.verdict(lesson.proposal)) and proposal.phase in _UNDECIDED:
            reason = "The demo has no approver, and the gate did not pass it."
            await self.command(commands.Reject, proposal=proposal.id, reason=reason)

    async def wait_for_watch(self) -> None:
        """Let the watch count the latest runs, and wait for it to end if it has enough."""
        await asyncio.sleep(_SETTLE_SECONDS)

        async def none_is_ending() -> bool:
            found = await proposals.proposals(self.connection, lineage=self.key, phases=_WATCHED)
            counted = (p.evidence["watch"].runs for p in found if "watch" in p.evidence)
            return all(count < self._watch_runs for count in counted)

        await self.wait(none_is_ending, "the watch to end")

    async def _still_queued(self, proposal_id: str) -> bool:
        proposal = await proposals.proposal(self.connection, proposal_id)
        return proposal is not None and proposal.phase is Phase.QUEUED

    async def verdict(self, proposal_id: str) -> Proposal | None:
        """The proposal, once it has gone as far as it will without more traffic."""

        async def rested() -> list[Proposal | None]:
            if not await proposals.handled(self.connection, proposal_id):
                return []
            found = await proposals.proposal(self.connection, proposal_id)
            return [] if found and found.phase is Phase.EVALUATING and found.evaluation else [found]

        [proposal] = await self.wait(rested, "the evaluation")
        return proposal

    async def accuracies(self, holdout: Sequence[Labelled]) -> tuple[float, float]:
        """The holdout accuracy of the first version and of the active one, from dry runs."""
        cases = [Case(id=str(n), input=r.text, expected=r.label) for n, r in enumerate(holdout)]
        [decision] = await self.command(
            commands.Evaluate,
            strategy=self.key.strategy,
            control=1,
            candidate=(await self.active()).number,
            case_set=await self._sender.add_cases(self.key.agent, cases),
        )
        for contrast in (c for evidence in decision.evidence for c in evidence.contrasts):
            if contrast.objective and None not in (both := (contrast.control, contrast.candidate)):
                return cast(tuple[float, float], both)
        raise OperationError(f"The holdout could not be measured. {decision.reason}")

    def report(self, baseline: float, final: float) -> Report:
        by_gate = [decision.kind for decision in self.decisions if decision.actor.role == "system"]
        return Report(
            agent=self.key.agent,
            baseline_accuracy=baseline,
            final_accuracy=final,
            runs=self.sent,
            promotions=by_gate.count("activated"),
            rollbacks=by_gate.count("rolled_back"),
            versions=self.versions,
        )

    async def active(self) -> Version:
        return await lookup.version(self.connection, self.key, None)

    async def command(self, kind: type[commands.Command], **fields: Any) -> list[Decision]:
        sending = asyncio.ensure_future(self._sender.command(kind, agent=self.key.agent, **fields))
        while not (await asyncio.wait([sending], timeout=1))[0]:
            await self.show()
        decisions = sending.result()
        if decisions[0].kind == "refused":
            raise OperationError(decisions[0].reason)
        await self.show()
        return decisions

    async def wait(self, probe: Callable[[], Awaitable[T | None]], what: str) -> T:
        async def showing() -> T | None:
            answer = await probe()
            await self.show()
            return answer

        failure = (
            f"The demo gave up waiting for {what}. Run it with --keep, and see `trimtab status`."
        )
        return await poll(showing, _STALL_SECONDS, failure)

    async def show(self) -> None:
        decisions = await proposals.decisions(self.connection, agent=self.key.agent)
        ours = [decision for decision in decisions if decision.agent]
        for decision in ours[len(self.decisions) :]:
            if decision.proposal or decision.kind == "created":
                self._display.decided(decision)
        self.decisions = ours
        standings = await windows.standings(self.connection, self.key)
        self.versions = sorted(
            (
                VersionScore(s.version, s.mean, s.scores)
                for s in standings
                if s.verifier == self._objective and s.mean is not None
            ),
            key=lambda score: score.version,
        )
        if self.counts_dry_runs:
            done = await runs.count_finished(self.connection, self.key.agent)
        else:
            done = sum(version.runs for version in self.versions)
        self._display.update(Progress(max(self.planned, self.sent, done), done, self.versions))
