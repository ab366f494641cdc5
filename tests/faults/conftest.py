"""The fault suite: the real stack under load, a fault, and one checker.

A scenario takes `rig`, whose services run and whose load flows. It makes its fault, asserts that
the fault happened, mends what an operator would mend, and ends with `rig.check()`:

    def test_a_killed_scorer_loses_nothing(rig):
        rig.fleet.trap("scorer", "commit", "runs", "kill").wait()
        rig.fleet.start("scorer")
        rig.check()

- `own_rig` is the same on a Kafka and a PostgreSQL that only its file uses. It may call
  `own_rig.kill_server("kafka")` and `own_rig.start_servers()`.
- `rig.fleet` starts, signals and traps services. `rig.loop` has the settings, `cli`, `sql` and
  `logs`. `rig.load` has the agent's name, the SDK's `agent`, and what was `acknowledged`: add the
  runs that a scenario sends by itself with `rig.load.acknowledged.add_run`.
- A file's scenarios and rounds share one rig and one agent, so use fresh ids and compare counts
  with those from before the fault. A file can set `AGENT`, keys to use in place of the load's
  own, and `SETTINGS`. After a failure the rig is made afresh.
- A scenario marked `long` runs only with `--rounds N`, which `make faults` gives.
"""

import pytest

from tests.faults.rig import Rig


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, help="Run every fault scenario, this many times.")
    parser.addoption("--minutes", type=float, default=20, help="How long the soak lasts.")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: a fault scenario that is too slow for CI")
    config.addinivalue_line("markers", "once: no fault scenario, so it is not repeated")


def pytest_generate_tests(metafunc):
    rounds = metafunc.config.getoption("rounds") or 1
    if rounds > 1 and not metafunc.definition.get_closest_marker("once"):
        metafunc.fixturenames.append("round")
        metafunc.parametrize("round", range(1, rounds + 1))


def pytest_collection_modifyitems(config, items):
    if not config.getoption("rounds"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure shows the end of each service's log, and spoils the rig."""
    report = yield
    for rig in getattr(item, "funcargs", {}).values():
        if report.failed and isinstance(rig, Rig):
            rig.spoiled = True
            for service, log in rig.loop.logs().items():
                report.sections.append((f"{service} log", log[-3000:]))
    return report


@pytest.fixture(scope="module")
def under_load(request, tmp_path_factory, own_servers):
    """Lends the file's rig to one scenario at a time. It closes rigs before `own_servers` go."""
    keys, settings = (getattr(request.module, name, {}) for name in ("AGENT", "SETTINGS"))
    rigs = {}

    def lend(addresses, servers=None):
        if servers not in rigs:
            rigs[servers] = Rig(addresses, tmp_path_factory.mktemp("rig"), keys, servers, settings)
        rig, judged = rigs[servers], False
        try:
            rig.begin()
            yield rig
            judged = rig.judged
            assert judged or rig.spoiled, "A scenario must end with rig.check()."
        finally:
            if rig.spoiled or not judged:
                rigs.pop(servers).close()

    yield lend
    for rig in rigs.values():
        rig.close()


@pytest.fixture
def rig(under_load, addresses):
    yield from under_load(addresses)


@pytest.fixture
def own_rig(own_servers, under_load):
    yield from under_load(own_servers.start(), own_servers)
