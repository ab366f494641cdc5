import os
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab import agentfile
from trimtab.schemas.hashing import digest, draw
from trimtab.schemas.versions import Content, Experiment, Serving
from trimtab.sdk import _reloader
from trimtab.sdk._cache import Known
from trimtab.sdk._reloader import Reloader
from trimtab.sdk._snapshot import VersionSnapshot, learn
from trimtab.settings import Settings, SettingsError

AGENT = agentfile.from_mapping(
    {"agent": "briefing", "strategies": {"system": {"kind": "prompt", "content": "From the file"}}}
)
AT = datetime(2026, 3, 2, tzinfo=UTC)


def content(version, usable=True):
    text = f"Version {version}" if usable else f"Version {version} for {{{{new_variable}}}}"
    return Content(version=version, hash=digest(text), value=text)


def record(epoch, version, usable=True, generation=1, **fields):
    active = content(version, usable) if version else None
    place = {"agent": "briefing", "strategy": "system", "kind": "prompt"}
    return Serving(**place, generation=generation, epoch=epoch, at=AT, active=active, **fields)


def experiment(stage, other):
    return Experiment(id="e", stage=stage, salt="salt", share=0.25, other=other)


@pytest.fixture
def process(tmp_path):
    """Starts a process on one shared cache, which then reads the records one by one."""

    def start(*records, pin=(), complete=False):
        reloader = Reloader(AGENT, Settings(home=str(tmp_path), pin=pin), background=None)
        for each in records:
            reloader._receive([each], complete)
        return lambda tenant="", unit="u": reloader.snapshot.choose(tenant, unit)["system"].served

    return start


@given(st.permutations([record(1, 1), record(2, 2), record(2, 2), record(3, 3), record(4, 2)]))
def test_the_highest_epoch_serves_in_any_order_of_arrival(records):
    known = Known()
    for each in records:
        known = learn(known, [each], complete=False)
    served = VersionSnapshot(AGENT, known, {}).choose("", "u")["system"].served
    assert (served.version, served.epoch) == (2, 4)


def test_a_restart_serves_the_cache_and_a_damaged_cache_is_ignored(process, tmp_path):
    assert process()().version == 0
    process(record(1, 1), record(2, 2))
    assert process()().version == 2
    next(tmp_path.glob("cache/*")).write_bytes(b'{"records": \xff')
    assert process()().version == 0


@pytest.mark.parametrize(("generation", "complete"), [(6, False), (4, True)])
def test_a_new_ledger_is_followed_even_if_its_clock_was_behind(process, generation, complete):
    process(record(9, 9, generation=5))
    assert process(record(1, 1, generation=generation), complete=complete)().version == 1


def test_a_tenant_gets_its_own_record_then_the_shared_one_then_the_file(process):
    assert process(record(1, 1), record(1, 7, tenant="acme"))("acme").version == 7
    assert process()("other").version == 1
    assert process(record(2, None, tenant="acme"))("acme").version == 1
    assert process(record(2, None))("acme").version == 0


@pytest.mark.parametrize("latest", [3, 12])
def test_old_code_keeps_its_last_usable_version_and_says_so(process, latest):
    process(record(2, 2), *(record(n, n, usable=False) for n in range(3, latest + 1)))
    served = process()()
    assert (served.version, served.unusable) == (2, latest)


@pytest.mark.parametrize(("usable", "version"), [(True, 1), (False, 0)])
def test_a_withdrawn_version_stops_serving_at_once_and_after_a_restart(process, usable, version):
    assert process(record(1, 1, usable), record(2, 2), record(3, 1, usable))().version == version
    assert process()().version == version


def test_a_pin_serves_whatever_the_bus_says_and_is_recorded(process):
    process(record(1, 1), record(2, 2))
    served = process(*(record(n, n) for n in range(3, 12)), pin=("briefing/system=1",))()
    assert (served.version, served.pinned) == (1, True)
    assert process(pin=("briefing/system=99",))().version == 0
    assert process(pin=("another/system=1",))().version == 11


@pytest.mark.parametrize("pin", ["system=1", "briefing/system=v1", "briefing/sistem=1"])
def test_a_pin_that_cannot_work_is_refused(process, pin):
    with pytest.raises(SettingsError, match=pin):
        process(pin=(pin,))


@pytest.mark.parametrize(("stage", "active", "other"), [("canary", 1, 2), ("watch", 2, 1)])
def test_a_units_draw_decides_its_arm_and_version(process, stage, active, other):
    served = process(record(2, active, experiment=experiment(stage, content(other))))
    for unit in map(str, range(40)):
        got = served(unit=unit)
        expected = ("candidate", 2) if draw("salt", unit) < 0.25 else ("control", 1)
        assert (got.arm, got.version, got.share, got.experiment) == (*expected, 0.25, "e")


def test_code_that_cannot_serve_the_candidate_stays_out_of_the_experiment(process):
    served = process(record(2, 1, experiment=experiment("canary", content(2, usable=False))))()
    assert (served.version, served.arm, served.unusable) == (1, None, 2)


class Unstarted:
    """A background in which nothing runs, so that a test says what Kafka does."""

    def start(self, job):
        pass


def on_cluster(home, kafka, *topic, read=True):
    reloader = Reloader(AGENT, Settings(home=str(home), kafka=kafka), Unstarted())
    if read:
        reloader._receive(list(topic), True)
    return reloader


def version(reloader):
    return reloader.snapshot.choose("", "u")["system"].served.version


def test_each_cluster_has_its_own_cache(tmp_path):
    on_cluster(tmp_path, "a:1,b:1", record(2, 2))

    assert version(on_cluster(tmp_path, "other:1", read=False)) == 0
    assert version(on_cluster(tmp_path, "other:1")) == 0
    on_cluster(tmp_path, "other:1", record(1, 1))
    assert version(on_cluster(tmp_path, "other:1", read=False)) == 1
    assert version(on_cluster(tmp_path, "b:1, a:1", read=False)) == 2
    os.utime(min((tmp_path / "cache").iterdir(), key=lambda path: len(path.name)), (1, 1))
    assert version(on_cluster(tmp_path, "", read=False)) == 1


def test_a_cache_that_names_no_cluster_serves_until_a_cluster_disowns_or_claims_it(tmp_path):
    on_cluster(tmp_path, "", record(2, 2))
    assert version(on_cluster(tmp_path, "other:1", read=False)) == 2

    assert version(on_cluster(tmp_path, "other:1")) == 0
    assert version(on_cluster(tmp_path, "other:1", read=False)) == 0
    assert version(on_cluster(tmp_path, "own:1", read=False)) == 2
    on_cluster(tmp_path, "own:1", record(2, 2))
    assert version(on_cluster(tmp_path, "third:1", read=False)) == 0


class Clock:
    """Stands for the `time` module. Sleeping moves it on."""

    now = 100.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.mark.parametrize(
    ("state", "age", "seconds"),
    [("lost", 0, 0), ("connecting", 0, 1.5), ("connecting", 60, 0.25), ("reading", 60, 5)],
)
def test_only_the_first_run_waits_and_no_longer_than_kafka_gives_reason_to(
    tmp_path, monkeypatch, state, age, seconds
):
    monkeypatch.setattr(_reloader, "time", clock := Clock())
    reloader = on_cluster(tmp_path, "a:1", read=False)
    reloader._follower.state = state
    clock.sleep(age)

    for _ in range(3):
        reloader.wait_before_first_run()
        assert clock.now - 100 - age == pytest.approx(seconds, abs=0.01)
