"""The interface through which a learner asks a language model."""

from typing import Protocol, TypeVar

from trimtab.schemas.models import Failure, Reply

T = TypeVar("T")


class ModelError(Exception):
    """There is no usable reply. `reply` is the one that was paid for, if any."""

    def __init__(self, failure: Failure, message: str, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.failure = failure
        self.reply = reply


class Model(Protocol):
    """A language model, as one agent may use it for one piece of work, such as a lesson.

    What is sent is redacted, and counts against the agent's daily budget. If a crash makes the
    work repeat, the same question gets its stored reply and costs nothing.
    """

    @property
    def tokens(self) -> int:
        """The tokens of this work's replies so far, stored ones included."""
        ...

    async def ask(
        self, user: str, *, system: str = "", max_tokens: int = 2048, model: str | None = None
    ) -> Reply:
        """Asks the model. Raises `ModelError` unless the reply is complete and has text."""
        ...

    async def ask_for(
        self,
        kind: type[T],
        user: str,
        *,
        system: str = "",
        max_tokens: int = 2048,
        model: str | None = None,
    ) -> T:
        """The reply as a msgspec struct, by structured output."""
        ...

    async def pin(self, name: str, value: T, kind: type[T]) -> T:
        """Stores `value` under `name`, or returns what an earlier attempt at this work stored.

        Pin what your questions are made from, such as recent runs, so that a repeat asks the same.
        """
        ...
