"""One Kafka and one PostgreSQL for the whole run, fetched and started by the product itself."""

import os
import uuid

import pytest

from tests.support.loop import ForkedLoop
from trimtab.stack.infrastructure import Infrastructure


@pytest.fixture(scope="session")
def addresses(tmp_path_factory):
    mirror = os.environ.get("TRIMTAB_MAVEN_MIRROR")
    infrastructure = Infrastructure(tmp_path_factory.mktemp("stack"), maven_mirror=mirror)
    try:
        yield infrastructure.start()
    finally:
        infrastructure.destroy()


@pytest.fixture(scope="module")
def own_servers(tmp_path_factory):
    """A Kafka and a PostgreSQL, not yet started, that the file may kill or wipe."""
    mirror = os.environ.get("TRIMTAB_MAVEN_MIRROR")
    servers = Infrastructure(tmp_path_factory.mktemp("servers"), maven_mirror=mirror)
    yield servers
    servers.destroy()


@pytest.fixture(scope="module")
def shared_loop(addresses, tmp_path_factory):
    """One for each file: the timers of every earlier test's agents would slow all later ones."""
    loop = ForkedLoop(addresses, tmp_path_factory.mktemp("loop"))
    try:
        yield loop.start()
    finally:
        loop.stop()


@pytest.fixture
def loop(shared_loop):
    """Every service, shared with other tests: give your agent the `name` fixture's name."""
    yield shared_loop
    shared_loop.close_agents()


@pytest.fixture
def own_loop(addresses, tmp_path):
    """Makes a loop that is not yet started, for a test that stops services or sets settings."""
    made = []

    def make(**settings):
        home = tmp_path / f"loop{len(made)}"
        home.mkdir()
        made.append(ForkedLoop(addresses, home, **settings))
        return made[-1]

    yield make
    for loop in made:
        loop.stop()


@pytest.fixture
def name():
    return f"agent-{uuid.uuid4().hex[:8]}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure shows the end of each service's log."""
    report = yield
    loop = getattr(item, "funcargs", {}).get("loop")
    if report.failed and isinstance(loop, ForkedLoop):
        for service, log in loop.logs().items():
            report.sections.append((f"{service} log", log[-2500:]))
    return report
