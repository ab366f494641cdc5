"""A server on loopback that speaks every provider's API, for the real clients to call.

It is scripted in the Messages API's words, as `MessagesServer` is, and answers each client in its
own. It refuses some of what each hosted API is documented to refuse.
"""

import contextlib
import json
import re
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

from tests.support.claude import KEY, MessagesServer, fails
from trimtab.settings import ModelProvider

KEY_VARIABLE = "A_PROVIDERS_KEY"
_KEYS = {
    "anthropic": {"type": "anthropic"},
    "bedrock": {"type": "bedrock", "region": "eu-west-1"},
    "vertex": {"type": "vertex", "region": "europe-west1", "project": "acme"},
    "openai": {"type": "openai", "max_tokens_field": "max_completion_tokens"},
    "azure": {"type": "azure", "api_version": "2024-10-21"},
    "ollama": {"type": "openai", "schemas": "any"},
}
HOSTED = "anthropic", "bedrock", "vertex", "openai", "azure"
_PATHS = {
    "anthropic": "/v1/messages",
    "bedrock": "/model/(?P<model>[^/]+)/invoke",
    "vertex": "/projects/acme/locations/europe-west1/publishers/anthropic/models/"
    "(?P<model>[^/]+):rawPredict",
    "openai": "/chat/completions",
    "azure": r"/openai/deployments/(?P<model>.+)/chat/completions\?api-version=2024-10-21",
    "ollama": "/chat/completions",
}
_CHAT_APIS = "openai", "azure", "ollama"
_FINISH_REASONS = {"end_turn": "stop", "max_tokens": "length", "refusal": "stop"}
_NOT_STRICT = {"allOf", "oneOf", "default", "minLength", "maxLength", "uniqueItems"}


class ProvidersServer(MessagesServer):
    """`received` has each request's headers, in lower case, and its body as it was sent."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.received = []

    def provider(self, api, **keys):
        """Settings that name this server and a made-up key, so that no client looks elsewhere."""
        usual = {"name": api, "url": f"{self.url}/{api}", "key_variable": KEY_VARIABLE}
        return ModelProvider(**usual | _KEYS[api] | keys)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.received.append(({k.lower(): v for k, v in self.headers.items()}, body))
        api = self.path.split("/")[1]
        answer = _in_its_words(api, self._answer(api, body))
        if answer.body is None:
            return
        is_page = isinstance(answer.body, str)
        payload = (answer.body if is_page else json.dumps(answer.body)).encode()
        kind = "text/html" if is_page else "application/json"
        with contextlib.suppress(ConnectionError):  # The client may have stopped waiting.
            self.send_response(answer.status)
            headers = {"content-type": kind, "content-length": len(payload), **answer.headers}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    def _answer(self, api, body):
        if not (path := re.fullmatch(f"/{api}{_PATHS[api]}", self.path)):
            return fails(404, "not_found_error", message=self.path)
        given = self.headers["api-key" if api == "azure" else "authorization"] or ""
        signed = api == "bedrock" and given.startswith(f"AWS4-HMAC-SHA256 Credential={KEY}/")
        if not (signed or api == "ollama" or given.removeprefix("Bearer ") == KEY):
            return fails(401, "authentication_error", message="invalid key")
        body = body | {name: unquote(value) for name, value in path.groupdict().items()}
        if api not in _CHAT_APIS:
            return self.server.answer(body)
        if api != "ollama" and (problem := _refused_by_openai(body)):
            return fails(400, "invalid_request_error", message=problem)
        system = [m["content"] for m in body["messages"] if m["role"] == "system"]
        turns = [m for m in body["messages"] if m["role"] != "system"]
        return self.server.answer(body | {"system": "".join(system), "messages": turns})

    def log_message(self, *_):
        pass


def _refused_by_openai(body):
    if "max_tokens" in body:
        return "'max_tokens' is not supported with this model"
    if "response_format" not in body:
        return None
    schema = body["response_format"]["json_schema"]["schema"]
    return next(_not_strict(schema), None) if schema.get("type") == "object" else "root: no object"


def _not_strict(schema):
    properties = schema.get("properties", {})
    if not {"type", "anyOf", "$ref"} & schema.keys():
        yield "schema must have a 'type' key"
    if _NOT_STRICT & schema.keys() or ("$ref" in schema and len(schema) > 1):
        yield f"not permitted: {sorted(schema)}"
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        yield "'additionalProperties' must be false"
    if set(schema.get("required", ())) != properties.keys():
        yield "'required' must include every property"
    items = [schema["items"]] if "items" in schema else []
    named = schema.get("$defs", {})
    for inner in (*properties.values(), *named.values(), *schema.get("anyOf", ()), *items):
        yield from _not_strict(inner)


def _in_its_words(api, answer):
    """A body that is neither a message nor an error of the Messages API is sent as it is."""
    body = answer.body
    kind = body.get("type") if isinstance(body, dict) else None
    if kind == "error" and api in _CHAT_APIS:
        headers = answer.headers | {"x-request-id": "req_1"}
        return replace(answer, body={"error": body["error"]}, headers=headers)
    if kind == "error" and api == "bedrock":
        return replace(answer, body={"message": body["error"]["message"]})
    if kind == "message" and api in _CHAT_APIS:
        return replace(answer, body=_completion(body))
    return answer


def _completion(message):
    stop, used = message["stop_reason"], message["usage"]
    text = "".join(
        block["text"] if block["type"] == "text" else f"<think>{block['thinking']}</think>"
        for block in message["content"]
    )
    said = {"role": "assistant", "content": text}
    if stop == "refusal":
        said |= {"content": None, "refusal": message["stop_details"]["explanation"]}
    return {
        "object": "chat.completion",
        "model": message["model"],
        "choices": [
            {"index": 0, "message": said, "finish_reason": _FINISH_REASONS.get(stop, stop)}
        ],
        "usage": {
            "prompt_tokens": used["input_tokens"],
            "completion_tokens": used["output_tokens"],
            "total_tokens": used["input_tokens"] + used["output_tokens"],
        },
    }
