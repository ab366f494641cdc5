"""trimtab's own services, as local processes."""

import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec import Struct

from trimtab.schemas.hashing import digest
from trimtab.settings import Settings
from trimtab.settings.sources import as_variables
from trimtab.stack import files
from trimtab.stack.errors import StackError
from trimtab.stack.ports import LOOPBACK, answers, free_port
from trimtab.stack.processes import Processes

SERVICES = ("promoter", "scorer", "learner", "executor", "console", "gateway")
_READY_SECONDS = 120


class Launched(Struct, frozen=True):
    """How the services were last started. `digest` stands for all their settings."""

    ports: dict[str, int] = {}
    imports: tuple[str, ...] = ()
    import_path: tuple[str, ...] = ()
    prompt_agents: tuple[str, ...] = ()
    digest: str = ""


class Services:
    def __init__(self, home: Path, processes: Processes) -> None:
        self._home = home
        self._processes = processes
        self._file = home / "services.json"

    @property
    def launched(self) -> Launched:
        return files.load(self._file, Launched) or Launched()

    def start(
        self,
        settings: Settings,
        environ: Mapping[str, str] = os.environ,
        names: tuple[str, ...] = SERVICES,
    ) -> None:
        """Start those that are not running, and wait until all are ready.

        Any that run with other settings are restarted.
        """
        variables, last = as_variables(settings), self.launched
        if digest(variables) != last.digest:
            self.stop()
        missing = [name for name in names if not self._processes.running(name)]
        ports = dict(last.ports)
        for name in missing:
            ports[name] = free_port(ports.pop(name, None))
            while list(ports.values()).count(ports[name]) > 1:
                ports[name] = free_port()
        files.save(
            self._file,
            Launched(
                ports,
                settings.imports,
                settings.import_path,
                settings.prompt_agents,
                digest(variables),
            ),
        )
        for name in missing:
            own = {"TRIMTAB_HOST": LOOPBACK, "TRIMTAB_PORT": str(ports[name]), "TRIMTAB_CONFIG": ""}
            argv = sys.executable, "-P", "-m", "trimtab.cli", "serve", name
            self._processes.start(name, argv, env={**environ, **variables, **own}, cwd=self._home)
        for name in names:
            self._processes.wait_until(name, partial(self.ready, name), _READY_SECONDS)

    def stop(self) -> None:
        self._processes.stop(*SERVICES)

    def forget(self) -> None:
        """Drop their allowed imports and their logs. Their ports stay, since clients know them."""
        try:
            files.save(self._file, Launched(self.launched.ports))
        except StackError:  # It is damaged.
            self._file.unlink()
        for service in SERVICES:
            self._processes.log(service).unlink(missing_ok=True)

    def address(self, name: str) -> str | None:
        running = self._processes.running(name)
        return f"http://{LOOPBACK}:{self.launched.ports[name]}" if running else None

    def ready(self, name: str) -> bool:
        return answers(self.launched.ports[name], "/readyz")
