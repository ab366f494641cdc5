"""The partitions of `scores` divide the agents among the learners."""

import asyncio
import os
import signal
import uuid
from collections import defaultdict

import pytest
from aiokafka.admin import NewPartitions
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment

from tests.support import plain_kafka as plain
from tests.support.waiting import eventually
from trimtab.bus import clients
from trimtab.bus.topics import ensure_topics

# By Kafka's default partitioner, the first two are in partition 0 of two, and the others in 1.
AGENTS = "alpha", "charlie", "bravo", "echo"


class Learners:
    """Agents that take a lesson after every run, and a log of which process gave each."""

    def __init__(self, loop, folder):
        self.loop, self.folder = loop, folder
        self.kafka = plain.PlainKafka(loop.settings)
        (folder / "lessons").touch()
        learner = {
            "use": "tests.support.kinds:note_the_process",
            "settings": {"folder": str(folder)},
        }
        keys = {
            "objective": {"success_criteria": "It works.", "optimize_for": "ok"},
            "strategies": {"system": {"kind": "prompt", "content": "Help.", "learner": learner}},
            "verifiers": {"ok": {"type": "status"}},
            "improve": {"every": "1 runs"},
        }
        for agent in AGENTS:
            loop.apply(agent, keys)

    def add(self):
        """Starts a second learner, and waits until each has a partition of `scores`."""

        async def shares():
            prefix = self.loop.settings.prefix
            async with clients.admin(self.loop.settings) as admin:
                [reply] = await admin.describe_consumer_groups([f"{prefix}learner"])
            [group] = reply.to_object()["groups"]
            assert group["state"] == "Stable"
            assigned = (
                ConsumerProtocolMemberAssignment.decode(member["member_assignment"]).assignment
                for member in group["members"]
            )
            return [len(dict(topics).get(f"{prefix}scores", ())) for topics in assigned]

        self.loop.start_replica("learner")
        eventually(lambda: asyncio.run(shares()) == [1, 1])

    def run_each(self):
        self.kafka.send("runs", "run", *(plain.run(agent, uuid.uuid4().hex) for agent in AGENTS))

    def processes(self):
        """For each agent, the process of each of its lessons so far."""
        found = defaultdict(list)
        for line in (self.folder / "lessons").read_text().splitlines():
            found[line.split()[0]].append(int(line.split()[1]))
        return [found[agent] for agent in AGENTS]

    def lessons_after(self, runs):
        """`processes`, once every agent has completed a lesson on this many runs."""
        query = "SELECT FROM schedules WHERE last_scored = $1"
        eventually(lambda: len(self.loop.sql(query, runs)) == len(AGENTS))
        return self.processes()


@pytest.fixture
def learners(own_loop, tmp_path):
    """With one learner. The topics' counts of partitions differ, as they may after an upgrade."""
    loop = own_loop(session_seconds=6)

    async def create_topics():
        await ensure_topics(loop.settings)
        counts = {"decisions": 3, "progress": 5}
        async with clients.admin(loop.settings) as admin:
            await admin.create_partitions(
                {loop.settings.prefix + topic: NewPartitions(n) for topic, n in counts.items()}
            )

    asyncio.run(create_topics())
    return Learners(loop.start("promoter", "scorer", "learner"), tmp_path)


def test_each_learner_works_only_on_its_own_agents_and_takes_over_the_others(learners):
    learners.add()
    learners.run_each()
    [[first], _, [second], _] = learners.lessons_after(runs=1)
    owners = first, first, second, second
    assert first != second
    assert learners.processes() == [[owner] for owner in owners]

    # Release 0.1.0 keyed scores by their batch's id, so they are in any partition.
    for runs, partition in ((2, 0), (3, 1)):
        for agent in AGENTS:
            result = {"verifier_version": "1", "value": 1}
            at = plain.run(agent, "r")["started_at"]
            score = {"run_id": f"r{runs}", "verifier": "ok", "at": at, "result": result}
            batch = {"id": uuid.uuid4().hex, "agent": agent, "scores": [score]}
            learners.kafka.send("scores", "scores", batch, key=batch["id"], partition=partition)
        assert learners.lessons_after(runs) == [[owner] * runs for owner in owners]

    # No event tells the survivor of these runs: it must look at each agent that it takes over.
    os.kill(second, signal.SIGSTOP)
    os.kill(first, signal.SIGKILL)
    learners.loop.sql(
        "UPDATE series SET scores = scores + 1 WHERE verifier = 'ok' AND verifier_version = '1'"
    )
    os.kill(second, signal.SIGCONT)
    assert learners.lessons_after(runs=4) == [[owner] * 3 + [second] for owner in owners]


def test_a_lesson_that_is_running_at_a_rebalance_finishes_once_and_the_next_one_moves(
    learners, tmp_path
):
    for agent in AGENTS:
        (tmp_path / agent).touch()
    learners.run_each()
    eventually(lambda: all(learners.processes()))
    first = learners.loop.processes.pid("learner")

    learners.add()
    learners.run_each()
    eventually(lambda: learners.loop.sql("SELECT sum(scores) FROM series")[0][0] == 2 * len(AGENTS))
    for agent in AGENTS:
        (tmp_path / agent).unlink()

    earlier, later = zip(*learners.lessons_after(runs=2), strict=True)
    assert earlier == (first,) * len(AGENTS)
    assert later[0] == later[1] != later[2] == later[3]
