"""The services, their load and the checker, put together."""

import asyncio
import os
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import asyncpg

from tests.faults import agent, topics
from tests.faults.checker import every_server_converges, violations
from tests.faults.fleet import SERVICES, Fleet
from tests.faults.load import Load
from tests.faults.outcome import read_outcome
from tests.support.loop import Loop
from tests.support.waiting import eventually
from trimtab.stack.ports import LOOPBACK

_SETTINGS = {
    "imports": ("tests.faults", "tests.support"),
    "session_seconds": 2,
    "tick_seconds": 1,
}
_CONVERGE_SECONDS = 30


class Rig:
    def __init__(self, addresses, home, keys, servers, settings):
        self._webhook = ThreadingHTTPServer((LOOPBACK, 0), _Webhook)
        threading.Thread(target=self._webhook.serve_forever, daemon=True).start()
        hook = {"slack_webhooks": (f"http://{LOOPBACK}:{self._webhook.server_port}/",)}
        self.loop = _PolledLoop(addresses, home, **_SETTINGS | hook | settings)
        self.settings = self.loop.settings
        self.fleet = Fleet(self.loop)
        self.servers = servers
        self.load = None
        self.judged = self.spoiled = False
        self._keys = agent.KEYS | keys

    def begin(self):
        """One replica of each service, with the load flowing through them all."""
        for name in self.fleet.running().keys() - set(SERVICES):
            self.fleet.stop(name)
        self.fleet.start(*set(SERVICES) - self.fleet.running().keys())
        if self.load is None:
            self.loop.apply("briefing", self._keys)
            self.load = Load(self.settings, self.loop.embed("briefing", self._keys))
        self.judged = False
        self.load.start()
        self.wait_for_progress()

    def close(self):
        self.fleet.close()
        try:
            if self.servers:
                self.start_servers()  # The load ends only once Kafka has what it is sending.
            if self.load:
                self.load.stop()
        finally:
            self.loop.stop()
            self._webhook.shutdown()
            self._webhook.server_close()

    def kill_server(self, name):
        """SIGKILL for "kafka" or "postgres"."""
        os.kill(self.servers.processes.pid(name), signal.SIGKILL)
        eventually(lambda: not self.servers.processes.running(name))

    def start_servers(self):
        assert self.servers.start().kafka == self.settings.kafka, "Kafka's port was taken"

    def group(self, service):
        return f"executor.{self.load.name}" if service == "executor" else service

    def wait_for_members(self, count, *services):
        """Until that many consumers share the partitions of each."""
        eventually(lambda: all(self.loop.members(self.group(s)) == count for s in services))

    def fate(self, catch):
        """Whether the transaction that a trap caught has "committed" or "aborted"."""
        query = "SELECT nullif(pg_xact_status($1::text::xid8), 'in progress')"
        return eventually(lambda: self.loop.sql(query, str(catch.transaction))[0][0])

    def wait_for_progress(self):
        """Until executors and the SDK have run more, and more is in windows and decided."""
        query = """SELECT (SELECT count(*) FROM runs WHERE id LIKE 'task-%' AND status IS NOT NULL),
            (SELECT count(*) FROM runs WHERE id LIKE 'run-%' AND status IS NOT NULL),
            (SELECT coalesce(sum(scores), 0) FROM series), (SELECT count(*) FROM decisions)"""
        [before] = self.loop.sql(query)
        eventually(lambda: all(map(lambda a, b: a > b, self.loop.sql(query)[0], before)))

    def wait_for_decisions(self):
        """Until every command so far is decided, and Kafka has what came of it."""
        topics.wait_until_read(self.settings, "promoter", "commands", "proposals")
        self._wait_until_empty("promoter_outbox")

    def check(self):
        """Stop the load, let the services finish, and judge all since the rig was made."""
        outcome = self.settle()
        found = violations(outcome, self.load.acknowledged)
        assert not found, "\n".join(
            f"{check}: {len(messages)}, such as {messages[:3]}" for check, messages in found.items()
        )
        return outcome

    def settle(self):
        """The outcome, once nothing is on its way: a duplicate could still be."""
        self.load.stop()
        self.judged = True
        dead = set(SERVICES) - {name.partition("-")[0] for name in self.fleet.running()}
        assert not dead, f"No {' or '.join(dead)} is running."
        self.wait_for_decisions()
        deadline = time.monotonic() + _CONVERGE_SECONDS
        while True:
            self._probe()
            self._drain()
            outcome = self.outcome()
            if not any(every_server_converges(outcome, None)) or time.monotonic() > deadline:
                return outcome

    def outcome(self, *damage):
        executors = [pid for name, pid in self.fleet.running().items() if "executor" in name]
        return read_outcome(self.settings, self.load.name, [os.getpid(), *executors], damage)

    def _probe(self):
        """A run in the SDK and a task in each partition, which show what is served now."""

        for partition in range(self.settings.partitions):
            topics.send(self.settings, task := self.load.task(), partition=partition)
            self.load.acknowledge(task)
        self.load.serve_one()

    def _drain(self):
        settings, name = self.settings, self.load.name
        assert self.load.agent.flush(60), "The SDK has not delivered."
        topics.wait_until_read(settings, self.group("executor"), f"tasks.{name}")
        topics.wait_until_read(settings, "scorer", "runs", "traces", "feedback")
        self._wait_until_empty(f"scoring_jobs WHERE agent = '{name}'")
        self._wait_until_empty("scorer_outbox")
        topics.wait_until_read(settings, "learner", "scores")
        topics.wait_until_read(settings, "console", "decisions")

    def _wait_until_empty(self, table):
        def is_empty():
            assert not self.loop.sql(f"SELECT FROM {table} LIMIT 1"), f"{table} has rows"
            return True

        eventually(is_empty)


class _PolledLoop(Loop):
    """It keeps its connection to the ledger: signing in for each poll costs more than the load."""

    def __init__(self, addresses, home, **settings):
        super().__init__(addresses, home, **settings)
        self._events = asyncio.new_event_loop()
        self._connection = None

    def sql(self, query, *arguments):
        run = self._events.run_until_complete
        if self._connection:
            try:
                run(self._connection.execute("SELECT"))
            except Exception:  # PostgreSQL has been restarted.
                self._connection.terminate()
        if not self._connection or self._connection.is_closed():
            self._connection = run(asyncpg.connect(self.settings.database, statement_cache_size=0))
        return run(self._connection.fetch(query, *arguments))

    def stop(self):
        super().stop()
        if self._connection:
            self._connection.terminate()
        self._events.run_until_complete(asyncio.sleep(0))
        self._events.close()


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass
