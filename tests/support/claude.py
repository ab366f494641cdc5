"""A server on loopback that speaks the Messages API, for the real `anthropic` client to call.

A test scripts it by model name, so agents that share a server stay apart by `claude.model`.
"""

import contextlib
import gzip
import json
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "a-key-for-loopback"


@dataclass(frozen=True)
class Asked:
    body: dict
    at: float

    @property
    def system(self):
        return self.body.get("system", "")

    @property
    def user(self):
        return self.body["messages"][0]["content"]

    @property
    def results(self):
        """What the tools of the last turn gave."""
        content = self.body["messages"][-1]["content"]
        return [] if isinstance(content, str) else [b["content"] for b in content if "content" in b]

    @property
    def data(self):
        return json.loads(self.user)

    @property
    def role(self):
        """Who is asking, told by their instructions or the shape of the answer that they want."""
        schema = self.body.get("output_config", {}).get("format", {}).get("schema", {})
        fields = schema.get("properties", {})
        if "edits" in fields or str(self.system).startswith("You help to write instructions"):
            return "analyst"
        return "judge" if "score" in fields else "agent"


@dataclass(frozen=True)
class Answer:
    """With no `body`, the connection is closed unanswered.

    A message is sent as events if a stream was asked for. `edit` may change their list first.
    """

    body: dict | str | None
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    edit: Callable[[list[dict]], list[dict]] = list


def says(text, *, stop="end_turn", thinking=None, tokens=(100, 20), delay=0):
    text = text if isinstance(text, str) else json.dumps(text)
    content = [{"type": "thinking", "thinking": thinking, "signature": "x"}] if thinking else []
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": content + ([{"type": "text", "text": text}] if text else []),
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": {"input_tokens": tokens[0], "output_tokens": tokens[1]},
    }
    return Answer(message, delay=delay)


def uses(*calls, **options):
    """Asks for tools. A call is a name and its input."""
    answer = says("Let me look.", stop="tool_use", **options)
    answer.body["content"] += [
        {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": given}
        for name, given in calls
    ]
    return answer


def fails(status, kind, *, retry_after=0.01, message="Scripted.", **more):
    body = {"type": "error", "error": {"type": kind, "message": message, **more}}
    return Answer(body, status, {"retry-after": str(retry_after), "request-id": "req_1"})


class MessagesServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.most_at_once = defaultdict(int)
        self._at_once = defaultdict(int)
        self._asked = defaultdict(list)
        self._scripts = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def script(self, model, *answers):
        """Give these in turn, and the last for ever. Each may be a function of what was asked."""
        self._scripts[model] = list(answers)

    def asked(self, model, role=None):
        return [asked for asked in self._asked[model] if role in (None, asked.role)]

    def answer(self, body):
        asked, model = Asked(body, time.monotonic()), body["model"]
        if problem := _invalid(asked):
            return fails(400, "invalid_request_error", message=problem)
        with self._lock:
            if not (script := self._scripts.get(model)):
                return fails(404, "not_found_error", message=f"model: {model}")
            self._asked[model].append(asked)
            answer = script.pop(0) if len(script) > 1 else script[0]
            self._at_once[model] += 1
            self.most_at_once[model] = max(self.most_at_once[model], self._at_once[model])
        answer = answer(asked) if callable(answer) else answer
        answer = answer if isinstance(answer, Answer) else says(answer)
        time.sleep(answer.delay)
        with self._lock:
            self._at_once[model] -= 1
        return answer


def _invalid(asked):
    """Some of what the hosted API refuses."""
    if isinstance(asked.user, str) and not asked.user.strip():
        return "messages: text content blocks must be non-empty"
    for node in _nodes(asked.body.get("output_config", {})):
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            return "output_config: additionalProperties must be false"
        if {"minimum", "maximum", "maxLength", "maxItems"} & node.keys():
            return "output_config: constraints are not supported"
    return None


def _nodes(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _nodes(item)


def events(message):
    """The message as the API streams it, with text and tools' inputs in small pieces."""
    usage = message["usage"]
    empty = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | empty}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        start, whole, delta, name = block, "", None, None
        if block["type"] == "text":
            start, whole, delta, name = block | {"text": ""}, block["text"], "text_delta", "text"
        elif "input" in block:
            start, whole = block | {"input": {}}, json.dumps(block["input"] or None)
            whole, delta, name = whole.removeprefix("null"), "input_json_delta", "partial_json"
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for at in range(0, len(whole), 5):
            piece = {"type": delta, name: whole[at : at + 5]}
            yield {"type": "content_block_delta", "index": index, "delta": piece}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"input_tokens": None} | _last(usage)}
    yield {"type": "message_stop"}


def _last(usage):
    return {name: usage[name] for name in ("output_tokens", "iterations") if name in usage}


def _payload(answer, streamed):
    if isinstance(answer.body, str):
        return "text/html", answer.body
    if not streamed or answer.status != 200:
        return "application/json", json.dumps(answer.body)
    sent = answer.edit(list(events(answer.body)))
    frames = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in sent)
    return "text/event-stream; charset=utf-8", "".join(frames)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            answer = fails(404, "not_found_error")
        elif self.headers["authorization"] != f"Bearer {KEY}":
            answer = fails(401, "authentication_error", message="invalid key")
        else:
            answer = self.server.answer(body)
        if answer.body is None:
            return
        kind, text = _payload(answer, body.get("stream"))
        zipped = answer.headers.get("content-encoding") == "gzip"
        payload = gzip.compress(text.encode()) if zipped else text.encode()
        headers = {"content-type": kind, "content-length": len(payload), **answer.headers}
        with contextlib.suppress(ConnectionError):  # The client may have stopped waiting.
            self.send_response(answer.status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *_):
        pass
