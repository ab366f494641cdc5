import time

import yaml

from tests.support import plain_kafka as plain
from tests.support import programs
from tests.support.loop import CONSUMERS
from tests.support.prometheus import DEPLOY, Prometheus, panels, scrape
from tests.support.serving import served
from tests.support.waiting import eventually

AGENT = {
    "objective": {"success_criteria": "The run completes.", "optimize_for": "completed"},
    "strategies": {"system": {"kind": "prompt", "content": "Write a briefing."}},
    "verifiers": {"completed": {"type": "status"}},
    "improve": {"watch": {"holdback": "0%"}},
}
# The traffic here calls no model and mines no skill.
IDLE_PANELS = {
    "Models: tokens",
    "Models: calls",
    "Skills: steps per task",
    "Skills: success",
    "Skills: reuse",
}


def work(loop, agent, count, failing):
    """Runs in a window of their own, of which `failing` in every ten fail."""
    time.sleep(loop.settings.window_seconds)
    for n in range(count):
        agent.run().finish(error="no briefing" if n % 10 < failing else None)
    assert agent.flush(30)


def test_steady_traffic_fires_nothing_and_a_fall_fires_the_drift_alert(own_loop, name):
    loop = own_loop().start()
    loop.start_replica("scorer")
    eventually(lambda: loop.members("scorer") == 2)
    prometheus = Prometheus(loop)
    loop.apply(name, AGENT)
    agent = loop.embed(name, AGENT)
    loop.cli("approve", loop.propose(name, "system", "Write a short briefing."))
    eventually(lambda: served(agent).version == 2)
    eventually(lambda: prometheus.value("sum(up)") == len(CONSUMERS) + 1)

    for _ in range(3):
        work(loop, agent, 200, failing=1)
    judged = "SELECT sum(scores) FROM series WHERE read_through = latest"
    eventually(lambda: loop.sql(judged)[0][0] == 600)
    since = time.time()
    eventually(lambda: prometheus.value("min(trimtab_watermark_timestamp_seconds)") > since + 3)

    # Not even pending, once the SDK has reported the new version.
    eventually(lambda: prometheus.alerts() == [])
    assert prometheus.query('count_over_time(ALERTS{alertstate="firing"}[1h])') == []
    assert {rule["health"] for rule in prometheus.rules()} == {"ok"}
    failed = [count for _, count in prometheus.query('trimtab_runs_total{status="failed"}')]
    assert (len(failed), sum(failed)) == (2, 60)
    assert [mean for _, mean in prometheus.query("trimtab_score_mean")] == [0.9, 0.9]
    assert prometheus.value("max(trimtab_score_coverage_ratio)") == 1
    assert prometheus.value("trimtab_active_version") == 2
    assert prometheus.value('trimtab_promotions_total{actor="person"}') == 1
    eventually(lambda: prometheus.value("max(trimtab_consumer_lag_events)") == 0)

    work(loop, agent, 200, failing=6)

    [alert] = eventually(prometheus.alerts)
    assert alert["state"] == "firing"
    assert alert["labels"] == {
        "alertname": "TrimtabQualityDrift",
        "severity": "warning",
        "agent": name,
        "verifier": "completed",
        "versions": "system=2",
    }
    assert name in alert["annotations"]["summary"]
    assert "system=2" in alert["annotations"]["summary"]

    loop.propose(name, "system", "Write a very short briefing.")
    plain.PlainKafka(loop.settings).send("runs", "run", {"id": "unreadable"})
    eventually(lambda: prometheus.query('ALERTS{alertname="TrimtabDeadLetters"}'))
    check_queries(prometheus)
    for service in CONSUMERS:
        exposed = scrape(loop.services.address(service))
        programs.run("promtool", "check", "metrics", input=exposed)


def check_queries(prometheus):
    def all_have_data():
        assert {title for title, query in panels() if not prometheus.query(query)} == IDLE_PANELS
        return True

    eventually(all_have_data)
    scalers = yaml.safe_load_all((DEPLOY / "kubernetes/scaling/scalers.yaml").read_text())
    for scaler in scalers:
        [trigger] = scaler["spec"]["triggers"]
        assert prometheus.value(trigger["metadata"]["query"]) >= 0
