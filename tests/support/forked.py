"""`trimtab serve`, forked from a process that has done the imports: most of a start's cost."""

import multiprocessing
import os
import signal
import sys
import threading

from trimtab.cli import main
from trimtab.stack import files
from trimtab.stack.processes import Processes
from trimtab.stack.services import SERVICES

_LOADED = "pytest", "anthropic", "trimtab.cli.app", "trimtab.cli.stack"
multiprocessing.set_forkserver_preload([*_LOADED, *(f"trimtab.{s}.service" for s in SERVICES)])


class ForkedProcesses(Processes):
    """Any program other than a service is started as usual."""

    def start(self, name, argv, *, env=None, cwd=None, **options):
        if list(argv[-3:-1]) != ["trimtab.cli", "serve"]:
            super().start(name, argv, env=env, cwd=cwd, **options)
            return
        assert not self.running(name), f"{name} is running already"
        files.make_private_folder(self._folder)
        self.log(name).touch()
        log_offset = self.log(name).stat().st_size
        child = multiprocessing.get_context("forkserver").Process(
            target=serve, args=(argv[-1], self.log(name), env, cwd)
        )
        child.start()
        self._remember(name, child.pid, signal.SIGTERM, log_offset)


def serve(service, log, environ, cwd=None):
    """Become the service, in a child of `multiprocessing`."""
    os.setsid()  # As `trimtab up` does. Linux shares the processor out by session.
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ.clear()
    os.environ.update(environ)
    os.chdir(cwd or os.curdir)
    sys.argv = ["trimtab", "serve", service]
    try:
        main()
    finally:
        # Unlike an interpreter, this process would wait for a pool before it shut the pool down.
        for child in multiprocessing.active_children():
            child.terminate()


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os._exit(1)
