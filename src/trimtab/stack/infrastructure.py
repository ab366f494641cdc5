"""The local Kafka and PostgreSQL, started and stopped as one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from trimtab.stack import files, kafka, postgres
from trimtab.stack.errors import StackError
from trimtab.stack.ports import LOOPBACK, free_port
from trimtab.stack.processes import Processes

_NAMES = (kafka.NAME, postgres.NAME)
_READY_SECONDS = 120.0


class Addresses(msgspec.Struct, frozen=True):
    """Where clients connect. `database` is a URL that holds the password."""

    kafka: str
    database: str


class _Ports(msgspec.Struct, frozen=True):
    kafka: int
    controller: int
    postgres: int


class Infrastructure:
    """A Kafka broker and a PostgreSQL server on loopback, whose state belongs to `home`.

    Both outlive the caller. A file lock serialises the calls that change them.
    """

    def __init__(
        self,
        home: Path,
        *,
        maven_mirror: str | None = None,
        progress: Callable[[str], None] = lambda _message: None,
    ) -> None:
        self._home = home.resolve()
        self._addresses_file = self._home / "stack.json"
        self._ports_file = self._home / "ports.json"
        self.processes = Processes(self._home / "processes")
        self._kafka = kafka.Kafka(
            self._home / "kafka", self.processes, maven_mirror=maven_mirror, progress=progress
        )
        self._postgres = postgres.Postgres(
            self._home / "postgres", self.processes, progress=progress
        )

    def start(self) -> Addresses:
        """Start whichever is not running, and block until both answer.

        Downloads what the machine lacks. On failure or Ctrl-C, stops what it started.
        """
        with self._locked():
            missing = [name for name in _NAMES if not self.processes.running(name)]
            try:
                return self._start(missing)
            except BaseException:
                # Nothing has been written to them yet, so there is little to wait for.
                self.processes.stop(*missing, timeout=5)
                raise

    def addresses(self) -> Addresses | None:
        """Where the two listen, or None unless both run."""
        if all(self.processes.running(name) for name in _NAMES):
            return files.load(self._addresses_file, Addresses)
        return None

    def stop(self) -> None:
        """Stop both. Their data stays."""
        if self._home.exists():
            with self._locked():
                self.processes.stop(*_NAMES)

    def destroy(self) -> None:
        """Stop both and delete their data, wherever it is.

        The download cache stays. So do the ports, at which running agents look for the next stack.
        """
        with self._locked():
            self.processes.stop(*_NAMES)
            self._kafka.delete()
            self._postgres.delete()
            for path in (self._addresses_file, *map(self.processes.log, _NAMES)):
                path.unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            files.make_private_folder(self._home)
            with FileLock(self._home / "infrastructure.lock", mode=0o600):
                yield
        except OSError as error:
            raise StackError(
                f"Could not use the files of the stack in {self._home}: {error}. "
                "Check their owner, their permissions and the free space, or choose another home."
            ) from error

    def _start(self, missing: list[str]) -> Addresses:
        ports = self._choose_ports(missing)
        files.save(self._ports_file, ports)
        # Kafka is the slower to boot, and does so while PostgreSQL is prepared.
        if kafka.NAME in missing:
            self._kafka.launch(ports.kafka, ports.controller)
        if postgres.NAME in missing:
            self._postgres.launch(ports.postgres)
        self.processes.wait_until(postgres.NAME, self._postgres.answers, _READY_SECONDS)
        self.processes.wait_until(
            kafka.NAME, lambda: self._kafka.answers(ports.kafka), _READY_SECONDS
        )
        addresses = Addresses(f"{LOOPBACK}:{ports.kafka}", self._postgres.url(ports.postgres))
        files.save(self._addresses_file, addresses)
        return addresses

    def _choose_ports(self, missing: list[str]) -> _Ports:
        """A running server keeps its ports. A stopped one gets its last, where they are free."""
        last = files.load(self._ports_file, _Ports)
        if last is None and len(missing) < len(_NAMES):
            raise StackError(f"{self._ports_file} is missing. Stop the stack and start it again.")
        last = last or _Ports(0, 0, 0)
        chosen: list[int] = []
        for name, port in (
            (kafka.NAME, last.kafka),
            (kafka.NAME, last.controller),
            (postgres.NAME, last.postgres),
        ):
            if name in missing:
                port = free_port(port)
                while port in chosen:
                    port = free_port()
            chosen.append(port)
        return _Ports(*chosen)
