"""One PostgreSQL server, with a role and a database for trimtab."""

import secrets
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec

from trimtab.stack import commands, files, postgres_location
from trimtab.stack.errors import StackError
from trimtab.stack.ports import LOOPBACK
from trimtab.stack.postgres_location import Location
from trimtab.stack.postgres_programs import find_programs
from trimtab.stack.processes import Processes, kill_strays

NAME = "postgres"

_SETTINGS = (
    f"--listen_addresses={LOOPBACK}",
    "--unix_socket_directories=",
    "--max_connections=200",
)

# The superuser gets no password, so nobody can log in as it.
_INITDB_OPTIONS = (
    "--username=postgres",
    "--auth-local=reject",
    "--auth-host=scram-sha-256",
    "--encoding=UTF8",
    "--locale=C",
)

# Dropping a database by force takes pg_signal_backend when autovacuum is at work in it.
_FIRST_STATEMENTS = """\
CREATE ROLE trimtab LOGIN CREATEDB PASSWORD '{password}' IN ROLE pg_monitor, pg_signal_backend
CREATE DATABASE trimtab OWNER trimtab
"""

_Hex = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]+\Z")]


class _Cluster(msgspec.Struct, frozen=True):
    id: _Hex
    password: _Hex


class Postgres:
    """The server whose identity is kept in `folder`."""

    def __init__(
        self, folder: Path, processes: Processes, *, progress: Callable[[str], None]
    ) -> None:
        self._folder = folder
        self._cluster_file = folder / "cluster.json"
        self._processes = processes
        self._progress = progress

    def launch(self, port: int) -> None:
        """Fetch and create what is missing, then start the server without waiting for it."""
        self._kill_strays()
        cluster = self._cluster()
        location = postgres_location.locate(self._folder, cluster.id)
        postgres_location.claim(location, self._folder)
        programs = find_programs(
            _major_version(location),
            user=location.user,
            cache=location.cache,
            progress=self._progress,
        )
        if not location.data.exists():
            self._progress("Creating an empty database")
            _create(location, programs, cluster.password)
        # No server works here now, but PostgreSQL would think so if the id in a stale
        # lock file belonged to a zombie or to a newer process.
        _lock_file(location).unlink(missing_ok=True)
        self._progress("Starting PostgreSQL")
        self._processes.start(
            NAME,
            [programs / "postgres", "-D", location.data, f"--port={port}", *_SETTINGS],
            env=commands.plain_environment(),
            cwd=location.data,
            user=location.user,
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave.
        )

    def answers(self) -> bool:
        """Whether the server accepts connections, by the status that `pg_ctl` also reads."""
        location = postgres_location.locate(self._folder, self._cluster().id)
        try:
            return _lock_file(location).read_bytes().split()[-1:] == [b"ready"]
        except FileNotFoundError:
            return False

    def url(self, port: int) -> str:
        return f"postgresql://trimtab:{self._cluster().password}@{LOOPBACK}:{port}/trimtab"

    def delete(self) -> None:
        """Delete the data of a stopped server."""
        self._kill_strays()
        for location in postgres_location.claimed_by(self._folder):
            files.remove_folder(location.folder)
        files.remove_folder(self._folder)

    def _cluster(self) -> _Cluster:
        if cluster := files.load(self._cluster_file, _Cluster):
            return cluster
        if (self._folder / "data").exists():
            raise StackError(
                f"{self._cluster_file}, which held the database's password, is missing. "
                f"Restore it, or delete {self._folder} to start with an empty database."
            )
        cluster = _Cluster(id=secrets.token_hex(8), password=secrets.token_hex(24))
        files.make_private_folder(self._folder)
        files.save(self._cluster_file, cluster)
        return cluster

    def _kill_strays(self) -> None:
        for location in postgres_location.claimed_by(self._folder):
            kill_strays(location.data, program="postgres")


def _lock_file(location: Location) -> Path:
    return location.data / "postmaster.pid"


def _major_version(location: Location) -> int | None:
    """The version that made the data, or None if there is no data yet."""
    if not location.data.exists():
        return None
    try:
        return int((location.data / "PG_VERSION").read_text())
    except (FileNotFoundError, ValueError) as error:
        raise StackError(
            f"{location.data} is damaged: its PG_VERSION file names no version. "
            "Restore the folder, or delete it to start with an empty database."
        ) from error


def _create(location: Location, programs: Path, password: str) -> None:
    """Build the data aside, so that an interruption leaves no half-made database."""
    draft = location.data.with_suffix(".new")
    kill_strays(draft, program="postgres")
    files.remove_folder(draft)

    def run(program: str, *arguments: str, stdin: str = "") -> None:
        commands.run(
            [programs / program, *arguments],
            purpose="create the database",
            stdin=stdin,
            env=commands.plain_environment() | {"PGDATA": str(draft)},
            cwd=location.folder,
            user=location.user,
        )

    run("initdb", *_INITDB_OPTIONS)
    run(
        "postgres",
        "--single",
        "--exit_on_error=on",
        "--log_min_error_statement=panic",  # The statement holds the password.
        "postgres",
        stdin=_FIRST_STATEMENTS.format(password=password),
    )
    draft.rename(location.data)
