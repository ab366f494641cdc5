"""The settings of the built-in learners."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from trimtab.schemas.fields import Label, Name
from trimtab.schemas.models import ReplyTokens, Tokens

Runs = Annotated[int, Meta(ge=1, le=20_000)]


class AnalystSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `analyst` learner's settings. It reads up to `runs` runs, cut to `sample_tokens`.

    In each of `rounds` it makes up to `candidates` drafts for the largest `groups`, and screens
    them on `development_runs` other runs. A prompt's notes have at most `note_words`, and a lesson
    stops early rather than pass `tokens`.
    """

    runs: Annotated[int, Meta(ge=1, le=500)] = 50
    sample_tokens: Annotated[int, Meta(ge=500, le=500_000)] = 30_000
    groups: Annotated[int, Meta(ge=1, le=50)] = 8
    note_words: Annotated[int, Meta(ge=60, le=5_000)] = 400
    candidates: Annotated[int, Meta(ge=1, le=8)] = 3
    rounds: Annotated[int, Meta(ge=1, le=8)] = 2
    development_runs: Annotated[int, Meta(ge=0, le=200)] = 16
    tokens: Tokens = 300_000
    max_tokens: ReplyTokens = 8192
    model: Label | None = None


class ExampleSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `examples` learner's settings.

    `max_runs` are read in one lesson. An example is cut to `max_length` characters.
    """

    input_field: str | None = None
    max_runs: Runs = 2_000
    max_per_route: Annotated[int, Meta(ge=1)] = 100
    max_length: Annotated[int, Meta(ge=1)] = 500


class PreferenceSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `preferences` learner's settings.

    A signal is a feedback's name, or else its value. `weights` replaces all four defaults.
    `people` and `topics` name the policy's settings that are learned, from subjects of the kinds
    `person` and `topic`.
    """

    weights: dict[str, float] = field(
        default_factory=lambda: {"expand": 2, "positive": 1, "skip": -2, "negative": -1}
    )
    boost_at: Annotated[float, Meta(gt=0)] = 3
    demote_at: Annotated[float, Meta(lt=0)] = -2
    high_at: Annotated[float, Meta(gt=0)] = 3
    low_at: Annotated[float, Meta(lt=0)] = -2
    people: str = "people"
    topics: str = "topics"
    max_runs: Runs = 2_000


class ThresholdSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `thresholds` learner's settings.

    The agent acts when the output's `signal` is at or `above`, or at or `below`, its `setting`.
    The feedback named `feedback` is true for an accepted intervention, false for a dismissed one.
    """

    setting: str = "threshold"
    signal: str = "signal"
    acts: Literal["above", "below"] = "above"
    feedback: Name = "accepted"
    min_accepted: Annotated[int, Meta(ge=1)] = 20
    max_runs: Runs = 2_000
