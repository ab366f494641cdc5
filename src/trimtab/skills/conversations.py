"""Reads conversations in the OpenAI and Anthropic message formats as episodes."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from trimtab.files import DataError, read_text
from trimtab.files.strict_json import RepeatedKeyError, without_repeats
from trimtab.files.syntax_hints import likely_cause
from trimtab.schemas import limits
from trimtab.skills.episodes import UNRECORDED_TOKENS, Call, Episode
from trimtab.skills.values import plain, tokens

_SHAPE = 'Give a list of messages, or an object with "messages", for each conversation.'
_BETWEEN_DOCUMENTS = re.compile(r"[\s,\ufeff]*")
_ERROR_TEXT = re.compile(r"\s*error\b", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function
    id: str | int | None = None


class _Block(Struct):
    type: str = "text"
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None


class _Message(Struct):
    role: str
    content: Any = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None
    tool_call_id: str | int | None = None


def read_conversations(path: Path) -> list[Episode]:
    """Every conversation in a file of JSON or JSON Lines."""
    return parse_conversations(read_text(path, limit=limits.DATA_FILE_BYTES), str(path))


def parse_conversations(text: str, source: str) -> list[Episode]:
    documents = list(_documents(text, source))
    if documents and all(_is_message(document) for _, document in documents):
        documents = [(source, [document for _, document in documents])]
    episodes: list[Episode] = []
    for where, document in documents:
        found = _conversations(document)
        for number, conversation in enumerate(found, 1):
            place = f"{where}: conversation {number}" if len(found) > 1 else where
            episodes.append(_episode(conversation, place, str(len(episodes) + 1)))
    if not episodes:
        raise DataError(f"{source}: there are no conversations. {_SHAPE}")
    return episodes


def _documents(text: str, source: str) -> Iterator[tuple[str, Any]]:
    """Each top-level value with its line, however the values are spread over lines."""
    decoder = json.JSONDecoder(object_pairs_hook=without_repeats)
    line, counted, end = 1, 0, 0
    while (gap := _BETWEEN_DOCUMENTS.match(text, end)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            document, end = decoder.raw_decode(text, gap.end())
            document = _checked(document)
        except json.JSONDecodeError as error:
            advice = likely_cause(text, error.lineno) or " Give JSON or JSON Lines."
            raise DataError(
                f"{source}:{error.lineno}: this is not JSON ({error.msg}, column {error.colno})."
                + advice
            ) from None
        except RepeatedKeyError as error:
            raise DataError(f"{source}:{line}: {error}. Remove one.") from None
        except (RecursionError, ValueError):
            raise DataError(
                f"{source}:{line}: a value is nested deeper than {limits.NESTING} levels, "
                "or a number is too long. Remove this conversation."
            ) from None
        yield f"{source}:{line}", document


def _checked(value: Any, depth: int = 0) -> Any:
    """The value within the nesting limit, with what UTF-8 cannot hold replaced."""
    if depth == limits.NESTING and isinstance(value, dict | list):
        raise ValueError("too deep")
    if isinstance(value, dict):
        return {_checked(key): _checked(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_checked(item, depth + 1) for item in value]
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value


def _conversations(document: Any) -> list[Any]:
    if isinstance(document, dict) and "messages" not in document:
        lists = [value for value in document.values() if isinstance(value, list)]
        document = lists[0] if len(lists) == 1 else document
    if isinstance(document, list) and not any(map(_is_message, document)):
        return document
    return [document]


def _episode(conversation: Any, where: str, number: str) -> Episode:
    fields = conversation if isinstance(conversation, dict) else {"messages": conversation}
    if not isinstance(fields.get("messages"), list):
        raise DataError(f"{where}: this is not a conversation. {_SHAPE}")
    transcript = _Transcript(UNRECORDED_TOKENS + tokens(fields.get("system", "")))
    for turn, message in enumerate(fields["messages"], 1):
        try:
            transcript.add(msgspec.convert(message, _Message), turn)
        except msgspec.ValidationError as error:
            raise DataError(
                f"{where}: message {turn} is in neither the OpenAI nor the Anthropic format "
                f"({error})."
            ) from None
    return Episode(id=str(fields.get("id") or number), calls=tuple(transcript.calls))


class _Transcript:
    """Pairs calls with their results. Ids may be reused or absent, as they are in real logs."""

    def __init__(self, context: int) -> None:
        self.calls: list[Call] = []
        self._waiting: defaultdict[object, deque[int]] = defaultdict(deque)
        self._unanswered: dict[int, bool] = {}  # Whether each one's arguments could be read.
        self._context = context
        self._heard: list[str] = []

    def add(self, message: _Message, turn: int) -> None:
        role = message.role.strip().lower()
        if role in ("tool", "function"):
            self._answer(message.tool_call_id, message.content, failed=False)
        elif role == "assistant":
            self._waiting.clear()
            for key, function in _requests(message):
                self._ask(key, function, turn)
        elif role == "user":
            for block in _blocks(message.content):
                if block.type == "tool_result":
                    self._answer(block.tool_use_id, block.content, failed=bool(block.is_error))
                elif block.text:
                    self._heard.append(f"{block.text}\n")
        elif role not in ("system", "developer"):
            raise msgspec.ValidationError(f"unknown role {message.role[:40]!r}")
        self._context += tokens(message.content or "")

    def _ask(self, key: object, function: _Function, turn: int) -> None:
        arguments = plain(function.arguments or {})
        readable = isinstance(arguments, dict)
        self._unanswered[len(self.calls)] = readable
        for awaited in {key, None}:  # A result with no id is for the first call that has none yet.
            self._waiting[awaited].append(len(self.calls))
        self.calls.append(
            Call(
                tool=function.name,
                arguments=arguments if readable else {},
                turn=turn,
                tokens=self._context,
                heard="".join(self._heard),
                complete=False,
            )
        )
        self._heard.clear()

    def _answer(self, key: object, content: Any, *, failed: bool) -> None:
        waiting = self._waiting[key]
        while waiting and waiting[0] not in self._unanswered:
            waiting.popleft()
        if not waiting:
            return
        index = waiting.popleft()
        readable = self._unanswered.pop(index)
        result = _result(content)
        failed = failed or _reports_error(result)
        self.calls[index] = replace(
            self.calls[index], result=result, failed=failed, complete=readable
        )


def _blocks(content: Any) -> list[_Block]:
    parts = content if isinstance(content, list) else [content]
    return [
        msgspec.convert(part, _Block) if isinstance(part, dict) else _Block(text=str(part))
        for part in parts
        if part is not None
    ]


def _requests(message: _Message) -> Iterator[tuple[object, _Function]]:
    for call in message.tool_calls or ():
        yield call.id, call.function
    if message.function_call:
        yield None, message.function_call
    for block in _blocks(message.content):
        if block.type == "tool_use" and block.name:
            yield block.id, _Function(block.name, block.input)


def _result(content: Any) -> Any:
    if isinstance(content, list):
        parts = [
            p["text"]
            for p in content
            if isinstance(p, dict) and p.get("type") == "text" and "text" in p
        ]
        content = "\n".join(map(str, parts)) if parts else content
    return plain(content)


def _reports_error(result: Any) -> bool:
    """Whether a result looks like an error. The OpenAI format has no flag for one."""
    if isinstance(result, dict):
        return bool(result.get("error"))
    return isinstance(result, str) and _ERROR_TEXT.match(result) is not None
