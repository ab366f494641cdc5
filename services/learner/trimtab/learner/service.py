"""Starts the learner."""

from functools import partial

from trimtab.learner import app, metrics, retention
from trimtab.learner.drift.monitor import DriftMonitor
from trimtab.learner.erasure import Eraser
from trimtab.learner.events import EventHandler
from trimtab.learner.failures.recounts import Recounts
from trimtab.learner.lessons.queue import LessonQueue
from trimtab.learner.lessons.runner import LessonRunner
from trimtab.learner.mining.miner import Miner
from trimtab.learner.ownership import Ownership
from trimtab.learner.tables import outbox
from trimtab.llm import LedgerAccount, Models, Providers
from trimtab.llm.tables import LEARNER
from trimtab.service.connections import connect
from trimtab.service.host import Host


async def start(host: Host) -> None:
    connections = await connect(host, outbox)
    providers = await host.enter(Providers(host.settings))
    models = Models(providers, LedgerAccount(connections.engine, LEARNER))

    ownership = Ownership(connections)
    drift = DriftMonitor(connections, ownership)
    lessons = LessonQueue(connections, ownership, LessonRunner(connections, models).run)
    miner = Miner(connections, ownership, models)
    eraser = Eraser(connections, ownership)
    ownership.listeners += drift.wake, lessons.wake, miner.wake, eraser.wake

    handler = EventHandler(connections, ownership, Recounts(connections, ownership))
    await app.start(connections, handler.apply, ownership, drift)
    connections.retain(partial(retention.sweep, connections.definitions))
    metrics.start(connections)
    host.ready = True
