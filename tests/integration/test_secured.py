"""The loop on a broker that allows each role exactly what `trimtab topics` prints."""

import asyncio
import contextlib
import os
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from aiokafka import TopicPartition
from aiokafka.errors import TopicAuthorizationFailedError
from msgspec import structs

from tests.support.commands import trimtab, trimtab_json
from tests.support.loop import CONSUMERS, ForkedLoop, sql
from tests.support.offsets import members
from tests.support.otlp import invocation, traces
from tests.support.secured import WAYS, Secured
from tests.support.serving import served
from tests.support.waiting import eventually
from trimtab.bus import clients
from trimtab.bus.topics import TopicError, ensure_topics
from trimtab.sdk import Agent
from trimtab.settings.sources import as_variables
from trimtab.stack.ports import free_port

AGENT = {
    "strategies": {"system": {"kind": "prompt", "content": "Write a briefing."}},
    "verifiers": {"accepted": {"type": "feedback"}},
}
EXECUTABLE = AGENT | {"entrypoint": "tests.support.agents:echo"}


class SecuredLoop(ForkedLoop):
    """Its own settings are the broker's superuser's. `role` gives anyone else's."""

    def __init__(self, servers, home):
        super().__init__(servers, home, partitions=3)
        self.servers = servers
        url = urlsplit(self.settings.database)
        trust = f"sslmode=verify-full&sslrootcert={servers.folder / 'authority.crt'}"
        self.settings = structs.replace(
            self.settings,
            database=f"postgresql://trimtab@127.0.0.1:{url.port}{url.path}?{trust}",
            database_password=url.password,
        )
        self._url = url.geturl()
        self.env = self.variables("admin")

    def role(self, role, way=WAYS[0], **changes):
        return structs.replace(self.settings, **self.servers.credentials(role, way) | changes)

    def variables(self, role, way=WAYS[0], **changes):
        return as_variables(self.role(role, way, **changes))

    def serve(self, service, way, **changes):
        """As a deployment would: with its passwords in files."""
        variables = self.variables(service, way, **changes)
        for name in ("TRIMTAB_KAFKA_PASSWORD", "TRIMTAB_DATABASE_PASSWORD"):
            if secret := variables.pop(name):
                variables[f"{name}_FILE"] = str(self.write("secret", f"{secret}\n"))
        argv = sys.executable, "-m", "trimtab.cli", "serve", service
        self.processes.start(f"{service}-{WAYS.index(way)}", argv, env={**os.environ, **variables})

    def scores_in_windows(self, agent):
        query = "SELECT coalesce(sum(scores), 0) FROM windows WHERE agent = $1"
        return sql(self._url, query, agent)[0][0]


@pytest.fixture(scope="module")
def servers(addresses, tmp_path_factory):
    """`addresses` has fetched the jars."""
    servers = Secured(tmp_path_factory.mktemp("secured"))
    try:
        yield servers.start()
    finally:
        servers.stop()


@pytest.fixture(scope="module")
def loop(servers, tmp_path_factory):
    loop = SecuredLoop(servers, tmp_path_factory.mktemp("loop"))
    try:
        # The listing alone: it is for the role `migration` to create the topics.
        listing = trimtab_json("topics", "--verify", status=1, env=as_variables(loop.settings))
        servers.grant(listing["acls"])
        trimtab_json("migrate", env=loop.variables("migration"))
        others = [service for service in CONSUMERS if service != "learner"]
        for number, service in enumerate(others):
            loop.serve(service, WAYS[-1 - number])
        # Faust makes its own connections, so it is tried in each kind of way.
        for way in ("SCRAM-SHA-512", "PLAIN", "mutual TLS"):
            loop.serve("learner", way)
        eventually(lambda: members(loop, "learner") == 3 and members(loop, "promoter"))
        yield loop
    finally:
        loop.stop()


def test_the_loop_works_with_the_acls_that_are_printed(loop, name):
    loop.apply(name, EXECUTABLE)
    first = loop.cli("run", name, "monday")
    loop.cli("feedback", first["id"], "accepted", "true")
    loop.cli("approve", loop.propose(name, "system", "Write a sharp briefing."))

    assert first["output"] == "Write a briefing."
    eventually(lambda: loop.cli("run", name, "x")["output"] == "Write a sharp briefing.")
    eventually(lambda: loop.scores_in_windows(name) == 1)
    assert loop.cli("dead-letters", "list") == []
    findings = loop.cli("doctor")["findings"]
    assert {"subject": "database", "level": "ok", "message": "Connected with TLS."} in findings
    for log in loop.logs().values():
        assert "hunter2" not in log
        assert loop.settings.database_password not in log
        assert "Authorization" not in log


@pytest.mark.parametrize("way", WAYS)
def test_the_sdk_and_the_command_line_work_by(way, loop, name):
    trimtab_json("apply", loop.agent_file(name, AGENT), env=loop.variables("admin", way))
    agent = Agent(name, settings=loop.role("agent", way), **AGENT)
    try:
        eventually(lambda: served(agent).version == 1)
        with agent.run() as run, run.step("fetch"):
            pass
        agent.feedback(run.id, "accepted", True)
        assert agent.flush(30)
    finally:
        agent.close()

    eventually(lambda: loop.scores_in_windows(name) == 1)
    eventually(lambda: loop.cli("runs", "show", run.id)["steps"])


def test_spans_become_a_scored_run_with_the_acls_that_are_printed(loop, name):
    loop.serve("gateway", WAYS[0], port=(port := free_port()))
    loop.apply(name, {"verifiers": {"completed": {"type": "status"}}})
    secret = loop.cli("tokens", "create", name, "--role", "agent", "--agent", name)["secret"]
    gateway = httpx.Client(headers={"Authorization": f"Bearer {secret}"}, trust_env=False)

    def exported():
        with contextlib.suppress(httpx.TransportError):
            url = f"http://127.0.0.1:{port}/v1/traces"
            return gateway.post(url, json=traces(invocation(1, name))).is_success

    eventually(exported)
    eventually(lambda: loop.scores_in_windows(name) == 1)


async def writable(settings, topics):
    found = set()
    for topic in topics:
        async with clients.producer(settings) as producer:
            with contextlib.suppress(TopicAuthorizationFailedError):
                await producer.partitions_for(settings.prefix + topic)
                await producer.send_and_wait(settings.prefix + topic, b"{}", b"intruder")
                found.add(topic)
    return found


@pytest.mark.parametrize("role", ["agent", "executor"])
def test_an_agents_credentials_are_refused_writes_to_what_steers_it(role, loop):
    topics = "commands", "proposals", "scores", "agents", "versions", "decisions", "spending"
    assert asyncio.run(writable(loop.role(role), [*topics, "feedback"])) == {"feedback"}


def test_an_agent_cannot_read_what_others_have_run(loop):
    async def read():
        async with clients.consumer(loop.role("agent")) as consumer:
            consumer.assign([TopicPartition(f"{loop.settings.prefix}runs", 0)])
            await consumer.getmany(timeout_ms=10_000)

    with pytest.raises(TopicAuthorizationFailedError):
        asyncio.run(read())


def test_a_service_that_may_not_create_its_topics_is_told_what_to_do(loop):
    settings = loop.role("scorer", prefix="ungranted.")
    with pytest.raises(TopicError, match=r"ungranted\..*Run `trimtab topics`"):
        asyncio.run(ensure_topics(settings, role="scorer"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kafka_password": "hunter2-wrong"}, "Authentication failed"),
        ({"kafka_ca_file": "{folder}/stranger.crt"}, "CERTIFICATE_VERIFY_FAILED"),
        ({"kafka": "localhost:{port}"}, "Hostname mismatch"),
        ({"kafka_ca_file": "{folder}/absent.crt"}, "TRIMTAB_KAFKA_CA_FILE"),
        ({"kafka_ca_file": ""}, "by SASL_PLAINTEXT"),
        ({"database_password": "hunter2-wrong"}, "password authentication failed"),
        ({"database": "{url}sslmode=disable"}, "no encryption"),
        ({"database": "{url}sslmode=verify-full&sslrootcert={folder}/stranger.crt"}, "CERTIFICATE"),
    ],
)
def test_the_doctor_names_a_wrong_credential_without_showing_it(loop, changes, cause):
    known = {
        "folder": loop.servers.folder,
        "port": loop.role("admin").kafka.partition(":")[2],
        "url": loop.settings.database.partition("sslmode")[0],
    }
    env = loop.variables("admin", **{name: text.format(**known) for name, text in changes.items()})

    result = trimtab("doctor", "--json", env=env)

    assert result.exit_code == 1
    assert cause in result.stdout
    assert "hunter2" not in result.output
