"""Traffic that goes on through a fault, and a memory of what was acknowledged."""

import asyncio
import itertools
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiokafka.errors import KafkaError

from tests.faults import agent as behaviour
from tests.faults import topics
from trimtab.bus.publisher import open_publisher
from trimtab.schemas import commands
from trimtab.schemas.proposals import Candidate
from trimtab.schemas.runs import Feedback, Run
from trimtab.schemas.tasks import Task

_BEAT_SECONDS = 0.5  # Each costs the services a few transactions, whatever its size.
_RUNS_PER_BEAT = 10
_TASKS_PER_BEAT = 4
_BEATS_PER_CHANGE = 4


@dataclass
class Acknowledged:
    """What the SDK accepted, and what Kafka confirmed. None of it may be lost."""

    runs: dict[str, dict[str, float]] = field(default_factory=dict)
    traced: set[str] = field(default_factory=set)
    commands: set[str] = field(default_factory=set)

    def add_run(self, run_id, scores=None, *, traced=False):
        """`scores` are those that it must end with; by default, a success with no feedback."""
        self.runs[run_id] = scores or behaviour.scores_due(0)
        if traced:
            self.traced.add(run_id)


class Load:
    """20 runs in the SDK and 8 tasks a second, with feedback. Every 2 s, a change of version."""

    def __init__(self, settings, agent):
        self.agent = agent
        self.name = agent.name
        self.acknowledged = Acknowledged()
        self._settings = settings
        self._numbers = itertools.count()
        self._changes = itertools.count(1)
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(2)
        self._flows = []

    def start(self):
        self._stopping.clear()
        self._flows = [
            self._threads.submit(self._keep_serving),
            self._threads.submit(asyncio.run, self._keep_asking()),
        ]

    def stop(self):
        self._stopping.set()
        while self._flows:
            self._flows.pop().result(60)

    def serve_one(self):
        number = next(self._numbers)
        behaviour.serve(self.agent, f"run-{number}", number)
        self.acknowledged.add_run(f"run-{number}", behaviour.scores_due(number), traced=True)

    def task(self):
        number = next(self._numbers)
        return Task(id=f"task-{number}", agent=self.name, input=number)

    def acknowledge(self, event):
        """Call once Kafka has one of the load's tasks or commands."""
        if isinstance(event, Task):
            behaviour.give_feedback(self.agent, event.id, event.input)
            self.acknowledged.add_run(event.id, behaviour.scores_due(event.input), traced=True)
        else:
            self.acknowledged.commands.add(event.id)

    def command(self, kind, **fields):
        when = {"id": uuid.uuid4().hex, "at": datetime.now(UTC)}
        return kind(**when, actor=commands.Actor(name="load"), agent=self.name, **fields)

    def promotion(self):
        """The two commands that activate a new version."""
        candidate = Candidate(strategy="system", content=behaviour.fresh_prompt())
        propose = self.command(commands.Propose, candidate=candidate)
        return [propose, self.command(commands.Approve, proposal=propose.id)]

    def send(self, *events):
        """Send tasks or commands beside the load's own."""
        topics.send(self._settings, *events)
        for event in events:
            self.acknowledge(event)

    def finished_run(self, at, **fields):
        """A record such as another producer would send."""
        run_id, times = f"sent-{next(self._numbers)}", {"started_at": at, "ended_at": at}
        return Run(id=run_id, agent=self.name, status="succeeded", **times, **fields)

    def feedback(self, run, accepted, at):
        about = {"agent": self.name, "run_id": run.id, "name": "accepted"}
        return Feedback(id=uuid.uuid4().hex, value=accepted, at=at, **about)

    def _keep_serving(self):
        while not self._stopping.wait(_BEAT_SECONDS):
            for _ in range(_RUNS_PER_BEAT):
                self.serve_one()

    async def _keep_asking(self):
        async with open_publisher(self._settings, "load") as publisher:
            for beat in itertools.count():
                events = [self.task() for _ in range(_TASKS_PER_BEAT)]
                if beat % _BEATS_PER_CHANGE == 0:
                    rollback = self.command(commands.Rollback, strategy="system")
                    events += self.promotion() if next(self._changes) % 3 else [rollback]
                await self._publish(publisher, events)
                if self._stopping.wait(_BEAT_SECONDS):
                    return

    async def _publish(self, publisher, events):
        while True:
            try:
                await publisher.publish(*events)
                break
            except KafkaError:
                await asyncio.sleep(_BEAT_SECONDS)
        for event in events:
            self.acknowledge(event)
