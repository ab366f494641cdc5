from datetime import UTC, datetime, timedelta

from trimtab import agentfile
from trimtab.bus.codec import encode_checked
from trimtab.schemas.instances import MOST_LOADED, Loaded
from trimtab.schemas.versions import Content, Serving
from trimtab.sdk._cache import Known
from trimtab.sdk._reporter import Reporter
from trimtab.sdk._snapshot import VersionSnapshot
from trimtab.settings import Settings

START = datetime(2026, 3, 2, tzinfo=UTC)
SYSTEM = Loaded(strategy="system", version=1, epoch=1)


def seconds_with_reports(loaded, dropped):
    reporter = Reporter(Settings(), START)
    return [
        second
        for second in range(61)
        if reporter.due("shop", loaded, None, dropped(second), START + timedelta(seconds=second))
    ]


def test_an_unchanged_process_reports_every_thirty_seconds():
    assert seconds_with_reports((SYSTEM,), lambda _: 0) == [0, 30, 60]


def test_a_process_that_changes_all_the_time_reports_every_five_seconds():
    assert seconds_with_reports((SYSTEM,), lambda second: second) == list(range(0, 61, 5))


def test_a_process_that_serves_nothing_reports_only_once_it_has_dropped_something():
    assert seconds_with_reports((), lambda second: int(second >= 40)) == [40]


def test_thousands_of_tenants_leave_a_report_small_and_the_shared_version_in_it():
    keys = {"agent": "shop", "strategies": {"system": {"kind": "prompt", "content": "Help."}}}
    fields = {"agent": "shop", "strategy": "system", "kind": "prompt", "generation": 1, "epoch": 1}
    active = Content(version=1, hash="h", value="Help more.")
    tenants = [*(f"tenant-{n}" for n in range(2000)), ""]
    records = [Serving(**fields, tenant=tenant, at=START, active=active) for tenant in tenants]
    snapshot = VersionSnapshot(
        agentfile.from_mapping(keys), Known({r.key: r for r in records}, {}), {}
    )

    report = Reporter(Settings(), START).due("shop", snapshot.loaded, None, 0, START)

    assert (len(report.loaded), report.loaded[0]) == (MOST_LOADED, SYSTEM)
    assert len(encode_checked(report).value) < 10_000
