"""An agent's use of language models: what its file allows, and what it has spent."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from trimtab.schemas.claude import Reply, ReplyTokens, Tokens
from trimtab.schemas.fields import Label, Name, Time

__all__ = ["UNANSWERED", "Failure", "ModelUse", "Reply", "ReplyTokens", "Spending", "Tokens"]

Choices = Annotated[
    tuple[Annotated[str, Meta(min_length=1)], ...], Meta(min_length=2, max_length=1000)
]


class ModelUse(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The agent's model and its budget. With `prompt`, the agent is that one call to the model."""

    provider: Name | None = None
    """One of the services' `model_providers`. By default, the one named `default`."""
    name: Label | None = None
    """The model, as its provider names it. By default, the provider's own `model`."""
    prompt: Name | None = None
    """The prompt strategy that an executor sends to the model, in place of an entrypoint."""
    choices: Choices | None = None
    """The replies that a prompt agent may give. Its output is one of them."""
    schema: dict[str, Any] | None = None
    """The JSON Schema of a prompt agent's reply. Its output is the parsed value."""
    max_tokens: ReplyTokens = 2048
    """A prompt agent's longest reply."""
    redact: bool = True
    """Whether personal data is taken out of a task's input first."""
    daily_tokens: Tokens = 2_000_000
    """The most that trimtab spends for this agent in one UTC day."""

    @property
    def reply_schema(self) -> dict[str, Any] | None:
        return {"type": "string", "enum": list(self.choices)} if self.choices else self.schema


Failure = Literal["budget", "unavailable", "rejected", "refused", "cut_off", "unreadable"]

UNANSWERED = "claude_unanswered"
"""The label of a prompt agent's run that got no reply at all. Its value is the `Failure`."""


class Spending(Struct, frozen=True, kw_only=True):
    """The tokens spent for a prompt agent on one UTC day. Readers keep the latest `at`."""

    agent: Name
    day: date
    tokens: Annotated[int, Meta(ge=0)]
    at: Time

    @property
    def key(self) -> str:
        return self.agent

    @property
    def generation(self) -> int:
        return self.day.toordinal()

    @property
    def rank(self) -> tuple[int, int]:
        return self.generation, int(self.at.timestamp() * 1000)
