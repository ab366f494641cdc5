"""`kill -9` of each service, at the moments at which it could lose or repeat its work.

Those downstream die first, while the others still feed them.
"""

import contextlib
from datetime import UTC, datetime

import pytest

from tests.faults import topics
from tests.faults.fleet import WRITES
from tests.faults.gateway import GatewayClient
from tests.support.waiting import eventually
from trimtab.schemas.catalog import RUNS

READS = {
    "console": "decisions",
    "learner": "scores",
    "promoter": "commands",
    "scorer": "runs",
    "executor": "tasks.briefing",
}


def test_each_service_is_killed_before_its_transaction_commits(rig):
    for service, (table, rows) in WRITES.items():
        catch = rig.fleet.trap(service, "commit", table, "kill", rows).wait()
        assert rig.fate(catch) == "aborted"
        rig.fleet.start(service)

    # An executor has no transaction: its work is done once Kafka has the run.
    rig.fleet.trap("executor", "produce", "runs", "kill").wait()
    rig.fleet.start("executor")

    rig.check()


def test_each_service_is_killed_between_its_transaction_and_its_offsets(rig):
    for service, topic in READS.items():
        done = rig.fleet.trap(service, "offsets", topic, "kill").wait().offsets
        resumes_at = topics.committed(rig.settings, rig.group(service), topic)
        assert any(resumes_at[partition] < offset for partition, offset in done.items())
        rig.fleet.start(service)

    rig.check()


@pytest.mark.long
def test_the_gateway_is_killed_before_and_after_kafka_has_a_report_which_is_sent_again(rig):
    run = rig.load.finished_run(datetime.now(UTC))
    with contextlib.closing(GatewayClient(rig)) as client:
        for moment in ("produce", "produced"):
            rig.fleet.start("gateway")
            trap = rig.fleet.trap("gateway", moment, "runs", "kill")
            assert not client.report([run])
            trap.wait()
        rig.fleet.start("gateway")
        assert client.report([run])

    assert [event.id for event in topics.events(rig.settings, RUNS)].count(run.id) == 2
    rig.check()


@pytest.mark.long
def test_a_learner_is_stopped_while_its_writes_fail(rig):
    """Faust commits past an event whose handler raises or is cancelled, unless kept from it."""
    retries = rig.loop.logs()["learner"].count("Trying again")
    rig.loop.sql("ALTER TABLE windows RENAME TO windows_away")
    eventually(lambda: rig.loop.logs()["learner"].count("Trying again") > retries)

    rig.fleet.stop("learner")
    rig.fleet.start("learner")
    rig.loop.sql("ALTER TABLE windows_away RENAME TO windows")

    rig.check()
