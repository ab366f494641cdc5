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
    """A model, for one occasion of one agent.

    What is sent is redacted, and counts against the agent's daily budget. If a crash makes the
    occasion repeat, the same question gets its stored reply and costs nothing.
    """

    @property
    def tokens(self) -> int:
        """The tokens of this occasion's replies so far, stored ones included."""
        ...

    async def ask(
        self, user: str, *, system: str = "", max_tokens: int = 2048, model: str | None = None
    ) -> Reply:
        """A whole reply with some text in it. Anything else raises `ModelError`."""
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
        """The value that was first given under this name on this occasion.

        Pin what your questions are made from, such as recent runs, so that a repeat asks the same.
        """
        ...
