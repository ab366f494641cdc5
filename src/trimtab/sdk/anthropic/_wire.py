"""Reads what a step needs from the Messages API's JSON, whole or streamed, complete or not."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

import httpx2
import msgspec
from anthropic import Stream
from msgspec import Struct

from trimtab.schemas.runs import Usage


class Block(Struct):
    """A content block of any type. A tool's use has no `input` until all of it has come."""

    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None

    @property
    def outcome(self) -> Any:
        """A tool's result: its text where it is all text, and never an image's bytes."""
        parts = self.content
        if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
            return parts
        if all(part.get("type") == "text" for part in parts):
            return "\n".join(str(part.get("text")) for part in parts)
        return [{k: v for k, v in part.items() if k not in _OPAQUE} for part in parts]


class Request(Struct):
    """What is new in a request: all that follows the model's last turn."""

    model: str | None
    text: str | None
    results: list[Block]


class Reply(Struct):
    complete: bool = False
    model: str | None = None
    content: dict[int, Block] = {}
    texts: list[str] = []
    stop_reason: str | None = None
    counts: dict[str, Any] = {}
    error: str | None = None

    @property
    def text(self) -> str | None:
        return "".join(self.texts) or None

    @property
    def usages(self) -> list[Usage]:
        """The usage of the message and of each compaction, which the API counts apart."""
        passes = self.counts.get("iterations") or ()
        compactions = (counts for counts in passes if counts.get("type") == "compaction")
        return [_usage(counts) for counts in (self.counts, *compactions)]


_OPAQUE = "source", "encrypted_content"
_UNREADABLE = ValueError, KeyError, TypeError, AttributeError, RecursionError, httpx2.DecodingError


def read_request(body: Any) -> Request:
    """What is new in a request's body. Malformed parts are left out, for the API to refuse."""
    request = Request(None, None, [])
    with contextlib.suppress(*_UNREADABLE):
        request.model = body["model"]
        latest = list(takewhile(lambda m: m["role"] != "assistant", reversed(body["messages"])))
        blocks = [block for message in reversed(latest) for block in _blocks(message["content"])]
        request.text = "\n".join(block.text for block in blocks if block.text) or None
        request.results = [block for block in blocks if block.tool_use_id]
    return request


def read_reply(status: int, headers: httpx2.Headers, body: bytes) -> Reply:
    """As much as can be read of a body as it came over the wire."""
    reply = Reply(error=f"Claude answered {status}" if status >= 400 else None)
    response = httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(body))
    with contextlib.suppress(*_UNREADABLE):
        if headers.get("content-type", "").startswith("text/event-stream"):
            events = Stream.raw_events(response)
            _accumulate(reply, (event.json() for event in events if event.data))
        else:
            response.read()
            _take(reply, response.json())
            reply.complete = reply.error is None
    return reply


def _take(reply: Reply, message: Mapping[str, Any]) -> None:
    if message["type"] == "error":
        reason = "{type}: {message}".format_map(message["error"])
        reply.error = f"{reply.error or 'Claude answered'} {reason}"
        return
    reply.model, reply.stop_reason = message["model"], message.get("stop_reason")
    reply.counts = dict(message.get("usage") or {})
    reply.content = dict(enumerate(_blocks(message["content"])))
    reply.texts = [block.text for block in reply.content.values()]


def _accumulate(reply: Reply, events: Iterator[Any]) -> None:
    inputs: defaultdict[int, list[str]] = defaultdict(list)
    first_inputs: dict[int, Any] = {}
    for event in events:
        match event:
            case {"type": "error"}:
                _take(reply, event)
            case {"type": "message_start", "message": message}:
                _take(reply, message)
            case {"type": "content_block_start", "index": index, "content_block": start}:
                reply.content[index] = block = msgspec.convert(start, Block)
                first_inputs[index], block.input = block.input, None
                reply.texts.append(block.text)
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                reply.texts.append(text)
            case {"index": index, "delta": {"type": "input_json_delta", "partial_json": part}}:
                inputs[index].append(part)
            case {"type": "content_block_stop", "index": index}:
                with contextlib.suppress(ValueError):  # The token limit can cut an input short.
                    whole = "".join(inputs[index])
                    given = msgspec.json.decode(whole) if whole else first_inputs[index]
                    reply.content[index].input = given
            case {"type": "message_delta", "delta": delta, "usage": counts}:
                reply.stop_reason = delta.get("stop_reason")
                reply.counts |= {name: n for name, n in counts.items() if n is not None}
            case {"type": "message_stop"}:
                reply.complete = True


def _blocks(content: Any) -> list[Block]:
    if isinstance(content, str):
        return [Block(type="text", text=content)]
    return msgspec.convert(content, list[Block])


def _usage(counts: Mapping[str, Any]) -> Usage:
    def count(name: str) -> int:
        return tokens if isinstance(tokens := counts.get(name), int) else 0

    read, written = count("cache_read_input_tokens"), count("cache_creation_input_tokens")
    return Usage(
        input_tokens=count("input_tokens") + read + written,
        output_tokens=count("output_tokens"),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
