"""Stands between the services and a model's server, counts the calls, and keeps the replies."""

import contextlib
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Proxy(ThreadingHTTPServer):
    """A request that was seen before gets its stored reply, which at temperature 0 is the same."""

    def __init__(self, upstream, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = 0
        self._client = httpx.Client(base_url=upstream, timeout=600, trust_env=False)
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def reply(self, path, body):
        self.calls += 1
        stored = self._folder / hashlib.sha256(body).hexdigest()
        if not stored.exists():
            response = self._client.post(path, content=body)
            if response.is_error:
                return response.status_code, response.content
            stored.write_bytes(response.content)
        return 200, stored.read_bytes()


@contextlib.contextmanager
def serving(upstream, folder):
    with Proxy(upstream, folder) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status, reply = self.server.reply(self.path, body)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass
