"""Events that cannot be used: one, and then a flood."""

import signal
import uuid
from collections import Counter

import pytest

from tests.faults import topics
from tests.faults.scraping import total
from tests.support.plain_kafka import PlainKafka
from tests.support.waiting import eventually

BURST = 20
SETTINGS = {"dead_letter_burst": BURST}


def letters(rig):
    found = rig.loop.cli("dead-letters", "list", "--limit", 10_000)
    return {letter["origin"]: letter for letter in found}


def poison(rig, topic, count):
    PlainKafka(rig.settings).send(topic, "run", *[b"{not json"] * count, partition=0)


def wait_until_stopped(rig, service):
    """The series that the alert TrimtabConsumerStopped fires on."""
    eventually(lambda: total(rig, service, "trimtab_consumer_stopped") == 1)


def test_one_poison_event_is_set_aside_and_holds_up_nothing(rig):
    before = letters(rig)

    for topic in ("runs", "scores", "commands", "tasks.briefing"):
        poison(rig, topic, 1)
    rig.wait_for_progress()

    rig.check()
    new = [letter["service"] for origin, letter in letters(rig).items() if origin not in before]
    assert sorted(new) == ["executor", "learner", "promoter", "scorer"]


def test_a_bad_deploy_stops_the_scorer_and_cannot_empty_a_topic(rig):
    fault = f"fault_{uuid.uuid4().hex}"
    rig.loop.sql(f"ALTER TABLE runs ADD CONSTRAINT {fault} CHECK (false) NOT VALID")

    wait_until_stopped(rig, "scorer")
    stopped_at = topics.committed(rig.settings, "scorer", "runs")
    for _ in range(10 * BURST):
        rig.load.serve_one()
    assert rig.load.agent.flush(60)

    set_aside = [origin for origin, letter in letters(rig).items() if fault in letter["reason"]]
    by_topic = Counter(origin.partition("/")[0] for origin in set_aside)
    assert BURST <= max(by_topic.values()) <= 2 * BURST
    assert topics.committed(rig.settings, "scorer", "runs") == stopped_at

    rig.loop.sql(f"ALTER TABLE runs DROP CONSTRAINT {fault}")
    rig.fleet.stop("scorer", signal.SIGKILL)
    rig.fleet.start("scorer")
    assert rig.loop.cli("dead-letters", "replay", *set_aside)["refused"] == {}
    rig.check()


@pytest.mark.long
def test_a_bad_producer_stops_each_consumer_until_its_operator_lets_the_flood_through(rig):
    flooded = {"learner": "scores", "promoter": "commands", "executor": "tasks.briefing"}
    before = len(letters(rig))

    for service, topic in flooded.items():
        poison(rig, topic, 5 * BURST)
        wait_until_stopped(rig, service)
    assert len(letters(rig)) - before <= 2 * BURST * len(flooded)

    for service in flooded:
        rig.fleet.send_signal(service, signal.SIGTERM)
    for service in flooded:
        rig.fleet.wait_for_exit(service)
    rig.fleet.start(*flooded, environ={"TRIMTAB_DEAD_LETTER_BURST": "0"})
    rig.check()
    assert len(letters(rig)) - before == 5 * BURST * len(flooded)
    for service in flooded:
        rig.fleet.stop(service)
