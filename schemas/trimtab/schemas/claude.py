"""The types about models whose import path is public. `models` has the rest."""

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


class AnalystSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The analyst reads up to `runs` runs, cut to `sample_tokens` in all.

    It drafts up to `candidates` in each of `rounds`, screens them on `development_runs` other
    runs, and stops early rather than pass `tokens` in one lesson.
    """

    runs: Annotated[int, Meta(ge=1, le=500)] = 50
    sample_tokens: Annotated[int, Meta(ge=500, le=500_000)] = 30_000
    candidates: Annotated[int, Meta(ge=1, le=8)] = 3
    rounds: Annotated[int, Meta(ge=1, le=8)] = 2
    development_runs: Annotated[int, Meta(ge=0, le=200)] = 16
    tokens: Tokens = 300_000
    max_tokens: ReplyTokens = 8192
    model: Label | None = None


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
