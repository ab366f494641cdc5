"""Watches the client's requests and responses through its middleware hook, and changes neither."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, Protocol, Self, TypeVar, cast

import httpx2
from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware

from trimtab.sdk._context import current_run
from trimtab.sdk._run import Run
from trimtab.sdk.anthropic._conversation import Call, start_call


class _Client(Protocol):
    @property
    def middleware(self) -> Sequence[Any]: ...

    def with_options(self, *, middleware: Sequence[Any]) -> Self: ...


Client = TypeVar("Client", bound=_Client)


def wrap(client: Client, run: Run | None = None) -> Client:
    """A copy of the client whose calls to the Messages API become steps of the current run.

    A run is current inside its `with` block, and in an executor's entry point. Name the `run`
    where it is not: in a pool's thread, or if it is ended by `finish`.
    """
    others = [entry for entry in client.middleware if not isinstance(entry, _Recording)]
    # Innermost, it sees every request that is paid for, those of a fallback too.
    return client.with_options(middleware=[*others, _Recording(run)])


class _Recording(Middleware):
    def __init__(self, run: Run | None) -> None:
        self._run = run

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        if (call := self._start(request)) is None:
            return call_next(request)
        try:
            response = call_next(request)
        except BaseException as error:
            call.end(error)
            raise
        _follow(response, call)
        return response

    async def handle_async(
        self, request: APIRequest, call_next: AsyncCallNext
    ) -> AsyncAPIResponse[Any]:
        if (call := self._start(request)) is None:
            return await call_next(request)
        try:
            response = await call_next(request)
        except BaseException as error:
            call.end(error)
            raise
        _follow(response, call)
        return response

    def _start(self, request: APIRequest) -> Call | None:
        run = self._run or current_run.get()
        if run is None or request.url.partition("?")[0] != "/v1/messages":
            return None
        return start_call(run, request.json)


def _follow(answer: object, call: Call) -> None:
    if not isinstance(answer, APIResponse | AsyncAPIResponse):
        call.forget()  # Middleware further in gave a message of its own, as a cache would.
        return
    response = answer.http_response
    try:
        body = response.content
    except httpx2.ResponseNotRead:
        call.respond(response.status_code, response.headers)
        response.stream = _RecordingStream(response.stream, call)
    else:
        headers = response.headers.copy()
        headers.pop("content-encoding", None)  # The body has been decoded already.
        call.respond(response.status_code, headers)
        call.receive(body)
        call.end()


class _RecordingStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Hands on a body as the caller reads it, and never reads ahead."""

    def __init__(self, body: httpx2.SyncByteStream | httpx2.AsyncByteStream, call: Call) -> None:
        self._body = body
        self._call = call

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in cast(httpx2.SyncByteStream, self._body):
                self._call.receive(chunk)
                yield chunk
        except Exception as error:
            self._call.end(error)
            raise
        self._call.end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in cast(httpx2.AsyncByteStream, self._body):
                self._call.receive(chunk)
                yield chunk
        except Exception as error:
            self._call.end(error)
            raise
        self._call.end()

    def close(self) -> None:
        self._call.abandon()
        cast(httpx2.SyncByteStream, self._body).close()

    async def aclose(self) -> None:
        self._call.abandon()
        await cast(httpx2.AsyncByteStream, self._body).aclose()
