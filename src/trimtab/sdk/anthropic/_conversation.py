"""Turns one run's requests and replies into its steps.

Calls may end on any thread, or when the garbage collector closes a stream. So there is no lock:
whoever removes a step from its dictionary is the one who records it.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2

from trimtab.schemas import runs
from trimtab.sdk._run import Run
from trimtab.sdk._step import Step
from trimtab.sdk.anthropic._wire import Block, Reply, read_reply, read_request
from trimtab.skills.episodes import SKILL_STEP, UNANSWERED

log = logging.getLogger("trimtab.sdk")

ABANDONED = "abandoned"
"""The `branch` of a call whose reply the agent did not read to its end."""


@contextmanager
def _logging_errors() -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("A call to Claude could not be recorded in full")


def start_call(run: Run, body: object) -> "Call | None":
    """Start recording a request. None if the run has ended, or the request cannot be read."""
    if run._finished:
        return None
    with _logging_errors():
        # In one operation, since two threads may make the run's first calls.
        conversation: _Conversation = vars(run).setdefault("_observer", _Conversation(run))
        return conversation.start(body)
    return None


class _Conversation:
    """The run's calls that have not ended, and the tools that it has not yet answered."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.calls: dict[Call, Step] = {}
        self._tools: dict[str, tuple[str, Step]] = {}
        self._own_steps: set[str] = set()

    def start(self, body: object) -> "Call":
        request = read_request(body)
        if any(result.tool_use_id not in self._tools for result in request.results):
            # An agent may stop reading at the last event, and leave the stream open.
            for call in list(self.calls):
                if call.reply().complete:
                    call.end()
        for result in request.results:
            self.answer(result)
        call = Call(self)
        arguments = {"model": request.model, "text": request.text}
        self.calls[call] = self.run.step("claude", type="model", arguments=arguments)
        return call

    def ask(self, use: Block, traced: list[str]) -> None:
        """Start a tool's step, unless the agent has traced that call itself."""
        if use.name in traced:
            traced.remove(use.name)
            return
        kind = "tool" if use.type == "tool_use" else "server_tool"
        step = self.run.step(use.name, tool=use.name, type=kind, arguments=use.input)
        self._own_steps.add(step.id)
        self._tools[use.id] = use.name, step

    def answer(self, result: Block) -> None:
        if waiting := self._tools.pop(result.tool_use_id, None):
            _, step = waiting
            step.result = result.outcome
            if result.is_error:
                step.error = step.result or "The tool failed."
            step._end(None)

    def on_step(self, step: runs.Step) -> None:
        """Drop the pending step for a tool or a skill that the agent has traced itself."""
        name = step.name if step.type == SKILL_STEP else step.tool
        if name is None or step.id in self._own_steps:
            return
        for use, (tool, _) in list(self._tools.items()):
            if tool == name and self._tools.pop(use, None) is not None:
                return
        for call in list(self.calls):
            call.traced.append(name)

    def close(self) -> None:
        for call in list(self.calls):
            call.abandon()
        for use, (_, step) in list(self._tools.items()):
            if self._tools.pop(use, None):
                step.branch = UNANSWERED
                step._end(None)


class Call:
    """One HTTP attempt. Its reply is kept as bytes and read once, so a chunk costs an append."""

    def __init__(self, conversation: _Conversation) -> None:
        self.traced: list[str] = []
        """Tools that the agent traced while the reply was still coming."""
        self._conversation = conversation
        self._status = 0
        self._headers = httpx2.Headers()
        self._chunks: list[bytes] = []

    def respond(self, status: int, headers: httpx2.Headers) -> None:
        self._status, self._headers = status, headers

    def receive(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def reply(self) -> Reply:
        return read_reply(self._status, self._headers, b"".join(self._chunks))

    def end(self, error: BaseException | None = None) -> None:
        """Record the call, once its body has ended or it has failed. A repeat does nothing."""
        self._record(error, abandoned=False)

    def abandon(self) -> None:
        """Record the call with as much of its reply as the agent has read."""
        self._record(None, abandoned=True)

    def forget(self) -> None:
        """Record nothing, since no request was sent."""
        self._conversation.calls.pop(self, None)

    def _record(self, error: BaseException | None, *, abandoned: bool) -> None:
        conversation = self._conversation
        if (step := conversation.calls.pop(self, None)) is None:
            return
        with _logging_errors():
            reply = self.reply()
            self._chunks.clear()
            step.result, step.branch, step.error = reply.text, reply.stop_reason, reply.error
            if not (reply.complete or reply.error):
                if abandoned:
                    step.branch = ABANDONED
                else:
                    step.error = "The reply was cut short, or is not a message."
            conversation.run.model = conversation.run.model or reply.model
            step._end(error, *reply.usages)
            for block in reply.content.values():
                if block.type.endswith("tool_use") and block.input is not None:
                    conversation.ask(block, self.traced)
                elif block.tool_use_id:
                    conversation.answer(block)
