"""An agent's use of Claude: what its file allows, and what it has spent."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, Struct

from trimtab.schemas.fields import Label, Name, Time
from trimtab.schemas.runs import Usage

Tokens = Annotated[int, Meta(ge=1, le=10**12)]
# Replies are not streamed, and a longer one could outlast an idle connection.
ReplyTokens = Annotated[int, Meta(ge=1, le=16_000)]


class ClaudeUse(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How this agent uses Claude. Without `model`, each service's `claude_model` setting applies.

    `prompt` names a prompt strategy, and makes this a prompt agent: an executor sends that prompt
    and the task's input, redacted unless `redact` is false, for a reply of up to `max_tokens`.
    `daily_tokens` caps all that trimtab spends for the agent in one UTC day.
    """

    prompt: Name | None = None
    """The prompt strategy that an executor sends to Claude, in place of an entrypoint."""
    model: Label | None = None
    """In place of the services' claude_model setting."""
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

    @property
    def tokens(self) -> int:
        return self.usage.input_tokens + self.usage.output_tokens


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
