"""Types about models that release 0.1.0 made public at this path. `models` has the rest."""

from typing import Annotated

from msgspec import Meta, Struct

from trimtab.schemas.fields import Label, Name
from trimtab.schemas.runs import Usage

Tokens = Annotated[int, Meta(ge=1, le=10**12)]
# Replies are not streamed, and a longer one could outlast an idle connection.
ReplyTokens = Annotated[int, Meta(ge=1, le=16_000)]


class ClaudeUse(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The earlier form of the `model` section, for the default provider."""

    prompt: Name | None = None
    """The prompt strategy that an executor sends to the model, in place of an entrypoint."""
    model: Label | None = None
    """In place of the default provider's model."""
    max_tokens: ReplyTokens = 2048
    """The longest reply."""
    redact: bool = True
    """Whether personal data is taken out of a task's input first."""
    daily_tokens: Tokens = 2_000_000
    """The most that trimtab spends for this agent in one UTC day."""


class Reply(Struct, frozen=True, kw_only=True):
    """What a model answered, without its thinking."""

    text: str
    model: str
    usage: Usage
    stop_reason: str
    """In the Messages API's words, whatever the provider."""
    stop_details: str = ""
    """Why the model or a filter refused, if the provider says."""

    @property
    def tokens(self) -> int:
        return self.usage.input_tokens + self.usage.output_tokens
