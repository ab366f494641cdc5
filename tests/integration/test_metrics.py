import asyncio
import json
import uuid
from datetime import UTC, datetime, timedelta

from msgspec import structs
from prometheus_client.parser import text_string_to_metric_families

from tests.support import plain_kafka as plain
from tests.support.prometheus import scrape
from tests.support.serving import served
from tests.support.waiting import eventually
from trimtab.sdk import Agent
from trimtab.service import backlog, metrics

AGENT = {
    "objective": {"success_criteria": "The reader likes it.", "optimize_for": "liked"},
    "strategies": {"system": {"kind": "prompt", "content": "Write a briefing."}},
    "verifiers": {"liked": {"type": "feedback"}},
}


def total(loop, service, metric, **labels):
    families = text_string_to_metric_families(scrape(loop.services.address(service)))
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == metric and labels.items() <= s.labels.items())


def apply(loop, name, keys=AGENT):
    """Returns once the scorer knows the agent."""
    loop.apply(name, keys)
    kafka = plain.PlainKafka(loop.settings)

    def known():
        kafka.send("traces", "instance_report", report(name, "probe", environment="staging"))
        return f'dropped_events_total{{agent="{name}"}}' in scrape(loop.services.address("scorer"))

    eventually(known)
    return kafka


def report(agent, instance, started=0, **fields):
    now, start = datetime.now(UTC), datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=started)
    times = {"started_at": start.isoformat(), "at": now.isoformat()}
    return plain.validated(
        "instance_report", {"agent": agent, "instance": instance, **times, **fields}
    )


def instances(loop, name):
    found = loop.cli("status", name)["instances"]
    return {each["report"]["instance"]: each["state"] for each in found}


def test_a_redelivery_counts_nothing_and_made_up_agents_share_one_series(loop, name):
    kafka = apply(loop, name)
    others = total(loop, "scorer", "trimtab_runs_total", agent="_other")
    runs = [plain.run(name, f"run-{n}", tenant=f"tenant-{n}") for n in range(20)]
    made_up = [plain.run(f"made-up-{uuid.uuid4().hex}", "run") for _ in range(30)]
    liked = [plain.feedback(name, f"run-{n}", "liked", n % 2) for n in range(10)]

    for _ in range(2):
        kafka.send("runs", "run", *runs, *made_up, plain.run(name, "dry", dry_run=True))
        kafka.send("feedback", "feedback", *liked)

    eventually(lambda: total(loop, "scorer", "trimtab_score_coverage_ratio", agent=name) == 0.5)
    eventually(lambda: total(loop, "scorer", "trimtab_consumer_lag_events") == 0)
    assert total(loop, "scorer", "trimtab_score_mean", agent=name, arm="none") == 0.5
    assert total(loop, "scorer", "trimtab_runs_total", agent=name) == 20
    assert total(loop, "scorer", "trimtab_run_duration_seconds_count", agent=name) == 20
    assert total(loop, "scorer", "trimtab_scores_total", agent=name, outcome="value") == 10
    assert total(loop, "scorer", "trimtab_runs_total", agent="_other") >= others + 30
    exposed = scrape(loop.services.address("scorer"))
    assert "made-up" not in exposed
    assert "tenant-" not in exposed


def test_the_mean_leaves_out_the_scores_of_an_earlier_version_of_the_verifier(loop, name):
    kafka = apply(loop, name)

    def score(run, feedback, value):
        kafka.send("runs", "run", plain.run(name, run))
        kafka.send("feedback", "feedback", plain.feedback(name, run, feedback, value))

    def mean():
        return total(loop, "scorer", "trimtab_score_mean", agent=name)

    score("old", "liked", 1)
    eventually(lambda: mean() == 1)
    loop.apply(name, AGENT | {"verifiers": {"liked": {"type": "feedback", "feedback": "loved"}}})
    eventually(lambda: mean() == 0)
    score("new", "loved", 0.5)
    eventually(lambda: mean() == 0.5)


def test_lag_counts_every_event_that_a_group_has_not_committed(loop, name):
    kafka = plain.PlainKafka(loop.settings)

    def lag():
        readings = asyncio.run(backlog._lag(loop.settings, {name: ["feedback"]}))
        return sum(readings[metrics.LAG].values())

    before = lag()
    kafka.send("feedback", "feedback", *(plain.feedback(name, "r", "liked", 1) for _ in range(7)))

    assert lag() == before + 7


def test_an_experiment_shows_each_arm_and_a_skewed_split(loop, name):
    kafka = apply(
        loop, name, AGENT | {"improve": {"approval": "auto", "canary": {"steps": ["5%"]}}}
    )
    loop.propose(name, "system", "Write a short briefing.")
    query = "SELECT record->'experiment'->>'id' FROM lineages WHERE agent = $1"
    experiment = eventually(lambda: loop.sql(query, name)[0][0])

    for arm, count, likes in (("control", 100, 50), ("candidate", 100, 20)):
        given = {"system": {"version": 1, "experiment": experiment, "arm": arm, "share": 0.05}}
        ids = [f"{arm}-{n}" for n in range(count)]
        liked = (plain.feedback(name, id, "liked", n < likes) for n, id in enumerate(ids))
        kafka.send("feedback", "feedback", *liked)
        kafka.send("runs", "run", *(plain.run(name, id, strategies=given) for id in ids))

    def mean(arm):
        return total(loop, "scorer", "trimtab_score_mean", agent=name, arm=arm)

    eventually(lambda: (mean("control"), mean("candidate")) == (0.5, 0.2))
    eventually(lambda: total(loop, "promoter", "trimtab_split_skewed", agent=name))
    assert total(loop, "promoter", "trimtab_proposals", agent=name, phase="canary") == 1


def test_the_gates_rollback_is_told_apart_from_a_persons_promotion(loop, name):
    keys = AGENT | {"improve": {"watch": {"holdback": "50%"}}}
    loop.apply(name, keys)
    agent = loop.embed(name, keys)
    loop.cli("approve", loop.propose(name, "system", "Write a dull briefing."))
    eventually(lambda: served(agent).experiment)

    for _ in range(300):
        with agent.run() as run:
            agent.feedback(run.id, "liked", "dull" not in run.prompt("system"))

    def reading(metric, actor):
        return total(loop, "promoter", f"trimtab_{metric}", agent=name, actor=actor)

    eventually(lambda: reading("rollbacks_total", "gate") == 1)
    assert (reading("promotions_total", "person"), reading("rollbacks_total", "person")) == (1, 0)
    assert reading("last_rollback_timestamp_seconds", "gate") > 0
    assert total(loop, "promoter", "trimtab_active_version", agent=name) == 1


def test_status_lists_who_serves_what_until_they_fall_silent(loop, name):
    kafka = apply(loop, name)
    loop.embed(name, AGENT)
    loop.cli("approve", loop.propose(name, "system", "Write a short briefing."))
    first = {"strategy": "system", "version": 1, "epoch": 1}
    kafka.send(
        "traces",
        "instance_report",
        report(name, "stale", loaded=[first]),
        report(name, "old-code", loaded=[first | {"unusable": 2}]),
        report(name, "held", loaded=[first | {"pinned": True}]),
    )

    expected = {"stale": "behind", "old-code": "incompatible", "held": "pinned"}
    eventually(lambda: expected.items() <= instances(loop, name).items())
    eventually(lambda: "system=2" in loop.screen("status", name))

    def counted(state):
        return total(loop, "scorer", "trimtab_instances", agent=name, state=state)

    eventually(lambda: counted("current") and counted("behind") == 1)

    loop.sql("UPDATE instances SET seen_at = now() - interval '2 min' WHERE agent = $1", name)
    assert "stale" not in instances(loop, name)


def test_drops_are_counted_once_across_reports_and_restarts(loop, name):
    kafka = apply(loop, name)

    def dropped():
        return total(loop, "scorer", "trimtab_sdk_dropped_events_total", agent=name)

    first, second = report(name, "web", dropped=3), report(name, "web", dropped=5)
    for sent in (first, second, first, second):
        kafka.send("traces", "instance_report", sent, key="web")
    eventually(lambda: dropped() == 5)
    kafka.send("traces", "instance_report", report(name, "web", started=60, dropped=2), key="web")
    eventually(lambda: dropped() == 7)

    cramped = Agent(name, settings=structs.replace(loop.settings, buffer_bytes=1))
    cramped.feedback("run", "liked", True)
    eventually(lambda: dropped() == 8)
    cramped.close()


def test_logs_are_json_with_ids_and_without_content(loop, name):
    loop.apply(name, AGENT | {"entrypoint": "tests.support.agents:misbehave"})
    proposal = loop.propose(name, "system", "Write a confidential briefing.")
    task = {"id": f"run-{name}", "agent": name, "input": "raise"}
    plain.PlainKafka(loop.settings).send(f"tasks.{name}", "task", task)

    def line(service, **fields):
        lines = map(json.loads, loop.logs()[service].splitlines())
        return next((each for each in lines if fields.items() <= each.items()), None)

    failure = eventually(lambda: line("executor", run_id=task["id"]))
    assert failure["errors"][0]["error"] == "ValueError"
    assert failure["errors"][0]["frames"][-1].endswith("in misbehave")
    eventually(lambda: line("promoter", proposal_id=proposal, message="Sent proposed"))
    everything = "".join(loop.logs().values())
    assert "no such order" not in everything
    assert "confidential" not in everything
