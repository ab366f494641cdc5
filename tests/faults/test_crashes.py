"""`kill -9` of each service, at the moments at which it could lose or repeat its work.

Those downstream die first, while the others still feed them.
"""

from tests.faults import topics
from tests.support.waiting import eventually

WRITES = {
    "console": ("deliveries", "attempts = 0"),
    "learner": ("windows", "true"),
    "promoter": ("promoter_inbox", "true"),
    "scorer": ("runs", "status IS NOT NULL"),
}
READS = {
    "console": "decisions",
    "learner": "scores",
    "promoter": "commands",
    "scorer": "runs",
    "executor": "tasks.briefing",
}


def fate(rig, catch):
    """Whether the transaction that a trap caught has committed or aborted."""

    def ended():
        [[status]] = rig.loop.sql("SELECT pg_xact_status($1::text::xid8)", str(catch.transaction))
        return status != "in progress" and status

    return eventually(ended)


def test_each_service_is_killed_before_its_transaction_commits(rig):
    for service, (table, rows) in WRITES.items():
        catch = rig.fleet.trap(service, "commit", table, "kill", rows).wait()
        assert fate(rig, catch) == "aborted"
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
