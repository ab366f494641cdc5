"""Wires the console together."""

import contextlib
from collections.abc import Iterator

import uvicorn

from trimtab.bus.publisher import open_publisher
from trimtab.console.app import build
from trimtab.console.identity import Doorway, Proxy
from trimtab.console.notifications.delivery import Notifier
from trimtab.console.notifications.endpoints import endpoints
from trimtab.runtime.consuming import consume
from trimtab.runtime.host import Host
from trimtab.runtime.intake import Intake
from trimtab.runtime.wiring import prepare
from trimtab.schemas.catalog import DECISIONS
from trimtab.store.engine import is_transient


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The host has them.


async def start(host: Host) -> None:
    settings = host.settings
    proxy, targets = Proxy.of(settings), endpoints(settings)
    engine = await prepare(host)
    publisher = await host.enter(open_publisher(settings, host.name))

    listener = await host.hand_over()
    address, port = listener.getsockname()[:2]
    url = (
        settings.console.rstrip("/")
        or f"http://{f'[{address}]' if ':' in address else address}:{port}"
    )
    config = uvicorn.Config(
        build(Doorway(engine, publisher, url, proxy), lambda: host.ready),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # A sign-in link's query holds a token.
        proxy_headers=False,  # Single sign-on trusts the peer's own address, and no header's.
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server = _Server(config)
    host.spawn(server.serve([listener]), graceful=True)

    notifier = Notifier(engine, targets, url)
    for endpoint in targets:
        host.spawn(notifier.deliver(endpoint, settings.tick_seconds))
    intake = Intake(host, publisher, is_transient)
    host.spawn(consume(host, intake, [DECISIONS], notifier.queue, batch_size=100), graceful=True)
    await host.stopping.wait()
    server.should_exit = True
