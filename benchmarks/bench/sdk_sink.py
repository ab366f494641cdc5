"""An OTLP endpoint on loopback, which only counts the runs that the peers send."""

import contextlib
import gzip
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.bench.sdk_timing import WARM_UP
from trimtab.stack.ports import LOOPBACK

_ONCE_A_RUN = b"You are now on "


@contextlib.contextmanager
def receiving(runs: int) -> Iterator[str]:
    """Yields its URL. It fails afterwards unless every run's reply has arrived."""
    bodies: list[bytes] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            bodies.append(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
    arrived = sum(body.count(_ONCE_A_RUN) for body in bodies)
    assert arrived == WARM_UP + runs, f"{arrived} of {WARM_UP + runs} runs arrived"
