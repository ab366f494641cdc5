"""Starts a worker for each applied agent that this executor's operator has named."""

import asyncio
import contextlib
import importlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from aiokafka.errors import KafkaConnectionError

from trimtab.bus.backoff import delays
from trimtab.bus.follower import Mirror
from trimtab.bus.publisher import Publisher, open_publisher
from trimtab.executor.handlers import serves
from trimtab.executor.prompt_agents import open_models
from trimtab.executor.worker import work
from trimtab.llm import Models
from trimtab.plugins.loader import PluginError, StuckError, is_stuck
from trimtab.schemas.catalog import TASKS
from trimtab.schemas.definition import AgentRecord, Definition
from trimtab.schemas.tasks import executor_group
from trimtab.service.backlog import refresh_lag_metrics
from trimtab.service.dispatcher import Dispatcher
from trimtab.service.host import Host

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Worker:
    definition: Definition
    retire: asyncio.Event
    stuck: asyncio.Event
    task: asyncio.Task[None]


async def start(host: Host) -> None:
    agents = Mirror(host.settings, AgentRecord)
    host.spawn(agents.run())
    await agents.ready.wait()
    for delay in delays():
        try:
            publisher = await host.enter(open_publisher(host.settings, host.name))
            break
        except KafkaConnectionError:
            await asyncio.sleep(delay)
    models = await open_models(host)
    host.spawn(_supervise(host, agents, models, publisher), graceful=True)
    host.ready = True


async def _supervise(
    host: Host, agents: Mirror[AgentRecord], models: Models, publisher: Publisher
) -> None:
    """A worker whose definition has changed finishes its tasks, and is then replaced."""
    workers: dict[str, _Worker] = {}
    refresh_lag_metrics(
        host, lambda: {executor_group(name): [TASKS.name.format(agent=name)] for name in workers}
    )
    while not host.stopping.is_set():
        if workers and all(worker.stuck.is_set() for worker in workers.values()):
            raise StuckError("Every agent's threads are stuck, and only a restart can end them.")
        wanted = {
            name: record.definition
            for name, record in agents.records.items()
            if record.definition and serves(record.definition, host.settings)
        }
        for name, worker in list(workers.items()):
            if wanted.get(name) != worker.definition:
                worker.retire.set()
                if worker.task.done():
                    del workers[name]
        for name in wanted.keys() - workers.keys():
            log.info("Running the tasks of %s", name)
            dispatcher, retire = (
                Dispatcher(host, publisher, group=executor_group(name)),
                asyncio.Event(),
            )
            working = partial(work, wanted[name], host.settings, models, dispatcher, retire)
            stuck = asyncio.Event()
            working = partial(_unless_stuck, host, working, name, retire, stuck)
            task = host.spawn(_once_importable(working, name, retire))
            workers[name] = _Worker(wanted[name], retire, stuck, task)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(host.stopping.wait(), 0.2)
    for worker in workers.values():
        worker.retire.set()
    await asyncio.gather(*(worker.task for worker in workers.values()), return_exceptions=True)


async def _unless_stuck(
    host: Host,
    working: Callable[[], Awaitable[None]],
    agent: str,
    retire: asyncio.Event,
    stuck: asyncio.Event,
) -> None:
    """An agent with too many hung threads stops no other. Its tasks go to another replica."""
    while not retire.is_set():
        try:
            await working()
        except* StuckError:
            log.exception("The tasks of %s wait for its threads", agent, extra={"agent": agent})
            stuck.set()
            with host.progress.on_job(f"tasks.{agent}"):
                while is_stuck(agent) and not retire.is_set():
                    await asyncio.sleep(0.2)
            stuck.clear()


async def _once_importable(
    working: Callable[[], Awaitable[None]], agent: str, retire: asyncio.Event
) -> None:
    """An agent whose code cannot be imported stops no other. Its tasks wait until it is mended."""
    for delay in delays(first=1, longest=30):
        try:
            await working()
            return
        except PluginError:
            log.exception("The tasks of %s wait for its code", agent, extra={"agent": agent})
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(retire.wait(), delay)
            return
        importlib.invalidate_caches()
