"""Named background processes that outlive the command that started them."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from trimtab.stack import files
from trimtab.stack.commands import credentials
from trimtab.stack.errors import StackError, tail

_POLL_SECONDS = 0.05
_KILL_SECONDS = 10.0
_TAIL_BYTES = 64 * 1024


class _Record(msgspec.Struct, frozen=True):
    pid: int
    birth: str
    stop_signal: int
    log_offset: int


class Processes:
    """The processes recorded in one folder, whichever program started them.

    A record names its process by id and start time, so another process that is
    later given the same id is never mistaken for it, and never signalled.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    def start(
        self,
        name: str,
        argv: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        user: str | None = None,
        stop_signal: signal.Signals = signal.SIGTERM,
    ) -> None:
        """Start `argv` in its own session, and return without waiting for it.

        `env` is its whole environment; None passes on the caller's. A name that is
        already running is refused.
        """
        if pid := self.pid(name):
            raise StackError(f"{name} is already running, as process {pid}. Stop it first.")
        files.make_private_folder(self._folder)
        self.log(name).touch(mode=0o600)
        with self.log(name).open("ab") as log:
            log_offset = log.tell()
            try:
                child = subprocess.Popen(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=env,
                    cwd=cwd,
                    start_new_session=True,
                    **credentials(user),
                )
            except OSError as error:
                raise StackError(
                    f"Could not start {name}: {error}. Check that {argv[0]} can be run."
                ) from error
        try:
            self._remember(name, child.pid, stop_signal, log_offset)
        except BaseException:
            child.kill()  # Without a record, nothing could stop it later.
            raise
        finally:
            threading.Thread(target=child.wait, name=f"reap {name}", daemon=True).start()

    def running(self, name: str) -> bool:
        return self._find(name) is not None

    def pid(self, name: str) -> int | None:
        process = self._find(name)
        return process.pid if process else None

    def names(self) -> list[str]:
        """The names that are running, sorted."""
        return sorted(path.stem for path in self._folder.glob("*.json") if self.running(path.stem))

    def log(self, name: str) -> Path:
        """The file to which every start of `name` appends its output."""
        return self._folder / f"{name}.log"

    def memory(self, name: str) -> int:
        """Bytes held by the process and its children, no page counted twice; 0 if stopped."""
        total = 0
        for process in _with_children(self._find(name)):
            with suppress(psutil.NoSuchProcess):
                total += _memory(process)
        return total

    def wait_until(self, name: str, ready: Callable[[], bool], timeout: float) -> None:
        """Block until `ready()`. Fails at once if the process ends, else after `timeout` s."""
        deadline = time.monotonic() + timeout
        while self.running(name):
            if ready():
                return
            if time.monotonic() >= deadline:
                raise self._failure(name, f"was not ready after {timeout:g} s")
            time.sleep(_POLL_SECONDS)
        raise self._failure(name, "ended before it was ready")

    def stop(self, *names: str, timeout: float = 30.0) -> None:
        """Ask all to stop, wait up to `timeout` s, then kill what is left, children included."""
        asked: list[psutil.Process] = []
        everyone: list[psutil.Process] = []
        for name in names:
            if (record := self._record(name)) and (process := _process_of(record)):
                asked.append(process)
                everyone += _with_children(process)
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(record.stop_signal)
        _wait_for_end(asked, timeout)
        _kill(everyone)
        for name in names:
            self._record_path(name).unlink(missing_ok=True)

    def _remember(self, name: str, pid: int, stop_signal: int, log_offset: int) -> None:
        birth = _birth(psutil.Process(pid))
        files.save(self._record_path(name), _Record(pid, birth, stop_signal, log_offset))

    def _record_path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def _record(self, name: str) -> _Record | None:
        return files.load(self._record_path(name), _Record)

    def _find(self, name: str) -> psutil.Process | None:
        record = self._record(name)
        return _process_of(record) if record else None

    def _failure(self, name: str, what: str) -> StackError:
        record = self._record(name)
        output = b""
        with suppress(FileNotFoundError), self.log(name).open("rb") as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(record.log_offset if record else 0, size - _TAIL_BYTES))
            output = log.read()
        return StackError(
            f"{name} {what}. Its log ends:\n{tail(output.decode(errors='replace'))}\n"
            f"Fix the cause and start again. The whole log is in {self.log(name)}."
        )


def kill_strays(folder: Path, *, program: str) -> None:
    """Kill the processes of `program` that work in `folder`.

    These have no record: a killed server's children, or a server whose folder was
    deleted under it. Either would corrupt the data of a new server there.
    """
    target = str(folder.resolve())
    strays = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == program and process.cwd().removesuffix(" (deleted)") == target:
                strays.append(process)
    _kill(strays)


def _birth(process: psutil.Process) -> str:
    """The process's start time. On Linux it counts from boot, so setting the clock leaves it."""
    if not psutil.LINUX:
        return f"{process.create_time():.2f}"
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}+{process.create_time() - psutil.boot_time():.2f}"


def _process_of(record: _Record) -> psutil.Process | None:
    with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
        process = psutil.Process(record.pid)
        if _birth(process) == record.birth and _is_alive(process):
            return process
    return None


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A process shows as a zombie while its other threads still hold its ports and locks.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def _with_children(process: psutil.Process | None) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        if process:
            return [process, *process.children(recursive=True)]
    return []


def _memory(process: psutil.Process) -> int:
    try:
        usage = process.memory_full_info()
    except psutil.AccessDenied:
        # Some systems, and containers, hide the page map. Resident size is an upper bound.
        return process.memory_info().rss
    return int(getattr(usage, "pss", usage.uss))


def _wait_for_end(processes: Sequence[psutil.Process], timeout: float) -> list[psutil.Process]:
    """Those still alive after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while (alive := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return alive


def _kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    if survivors := _wait_for_end(processes, _KILL_SECONDS):
        raise StackError(
            f"Process {survivors[0].pid} did not end when killed. "
            "It is probably waiting for a disk: check the disk, then stop again."
        )
