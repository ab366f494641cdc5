"""Notifications and single sign-on, which the shared loop leaves off."""

import base64
import hmac
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.console import BRIEFER, Caller, echoing, issue
from tests.support.loop import ForkedLoop
from tests.support.waiting import eventually

KEY = bytes(range(32))


class Receiver(BaseHTTPRequestHandler):
    """`/dead` never answers, and `/flaky` fails its first request."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        got = self.server.got[self.path]
        got.append((self.headers, body))
        if self.path == "/dead":
            self.server.closing.wait()
            return
        self.send_response(500 if (self.path, len(got)) == ("/flaky", 1) else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.got, server.closing = defaultdict(list), threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture(scope="module")
def loop(addresses, receiver, tmp_path_factory):
    url = f"http://127.0.0.1:{receiver.server_port}"
    loop = ForkedLoop(
        addresses,
        tmp_path_factory.mktemp("console"),
        webhooks=(f"{url}/dead", f"{url}/flaky"),
        webhook_secret=f"whsec_{base64.b64encode(KEY).decode()}",
        slack_webhooks=(f"{url}/slack",),
        sso_header="X-Forwarded-User",
        sso_proxies=("127.0.0.0/8",),
    )
    try:
        yield loop.start("promoter", "console", environ={"no_proxy": "127.0.0.1"})
    finally:
        loop.stop()


def test_news_is_signed_retried_and_not_held_up_by_a_dead_endpoint(loop, name, receiver):
    loop.apply(name, echoing())
    proposal = loop.propose(name, "system", BRIEFER, "--summary", "<!channel> Be brief")
    eventually(lambda: receiver.got["/slack"])
    loop.cli("approve", proposal)
    loop.cli("rollback", name)

    eventually(lambda: (len(receiver.got["/flaky"]), len(receiver.got["/slack"])) == (4, 3))

    by_id = {headers["webhook-id"]: json.loads(body) for headers, body in receiver.got["/flaky"]}
    assert [news["type"] for news in by_id.values()] == ["waiting", "promotion", "rollback"]
    page = f"{loop.services.address('console')}/proposals/{proposal}"
    assert {news["url"] for news in by_id.values()} == {page}
    for headers, body in receiver.got["/flaky"]:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{signature}"
    assert 1 <= len(receiver.got["/dead"]) < 3
    blocks = [block["text"] for block in json.loads(receiver.got["/slack"][0][1])["blocks"]]
    assert [block["type"] for block in blocks if "<!channel>" in block["text"]] == ["plain_text"]
    assert page in blocks[-1]["text"]


def test_a_trusted_proxy_signs_in_those_who_hold_a_token(loop, name):
    loop.apply(name, echoing())
    token = issue(loop, "approver", name="known")["token"]["id"]
    known, stranger = Caller(loop), Caller(loop)
    known.headers["x-forwarded-user"], stranger.headers["x-forwarded-user"] = "known", "stranger"

    known.sign_in().submit(f"/agents/{name}", action="freeze")

    [frozen] = loop.decisions(name, "frozen")
    assert frozen["actor"] == {"name": "known", "role": "approver", "verified": True}
    assert stranger.get("/").status_code == 403
    assert known.api("GET", "/me").status_code == 401
    loop.cli("tokens", "revoke", token)
    assert known.get("/").status_code == 403
