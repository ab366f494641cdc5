"""The relay between a transaction and Kafka."""

from collections import Counter

import pytest

from tests.faults import topics
from tests.support.waiting import eventually
from trimtab.schemas import commands
from trimtab.schemas.catalog import DECISIONS, PROPOSALS, SCORES

pytestmark = pytest.mark.long


def repeats(rig, topic):
    """How many records of the topic are copies of an earlier one."""
    ids = Counter(event.id for event in topics.events(rig.settings, topic))
    return ids.total() - len(ids)


def test_each_relay_is_killed_after_kafka_has_its_messages_and_before_it_knows(rig):
    outputs = {"learner": PROPOSALS, "promoter": DECISIONS, "scorer": SCORES}
    before = {topic: repeats(rig, topic) for topic in outputs.values()}

    for service, topic in outputs.items():
        trap = rig.fleet.trap(service, "produced", topic.name, "kill")
        if service == "learner":
            rig.load.send(rig.load.command(commands.Learn))
        trap.wait()
        rig.fleet.start(service)

    eventually(lambda: all(repeats(rig, topic) > count for topic, count in before.items()))
    lesson = [e for e in topics.events(rig.settings, PROPOSALS) if hasattr(e, "candidate")]
    proposal = max(lesson, key=lambda event: event.at).id
    rig.load.acknowledged.commands.add(proposal)
    rig.loop.proposal_in(proposal, "waiting")
    rig.load.send(rig.load.command(commands.Reject, proposal=proposal, reason="It was a test."))
    rig.check()


def test_a_row_that_commits_after_later_rows_have_left_is_still_sent(rig):
    def sent():
        return {batch.id for batch in topics.events(rig.settings, SCORES)}

    rig.fleet.start("scorer-2")
    rig.wait_for_members(2, "scorer")
    # Both get a batch from before the rebalance, and the second would wait for the held one's rows.
    topics.wait_until_read(rig.settings, "scorer", "runs", "traces", "feedback")
    slow = rig.fleet.trap("scorer", "commit", "scorer_outbox", "hold", "topic = 'scores'")
    early = slow.wait()
    after = f"topic = 'scores' AND position > {early.row['position']}"
    quick = rig.fleet.trap("scorer-2", "commit", "scorer_outbox", "hold", after)
    late = quick.wait()

    quick.release()
    eventually(lambda: late.row["id"] in sent())
    assert early.row["id"] not in sent()
    slow.release()

    assert rig.fate(early) == "committed"
    assert early.row["id"] in {batch.id for batch in rig.check().batches}
