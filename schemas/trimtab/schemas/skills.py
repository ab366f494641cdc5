"""The content of a `skill` strategy, and what an agent declares about its tools."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from trimtab.schemas.fields import Label, Name
from trimtab.schemas.quantities import Duration

PREFIX = "skill-"
"""The skill NAME is the content of the strategy `skill-NAME`. Empty content means no such skill."""

NAME_LENGTH = 64 - len(PREFIX)

Effect = Literal["read", "write"]
Risk = Literal["low", "medium", "high"]
ValueType = Literal["string", "number", "boolean", "array", "object", "any"]
PatternType = Literal[
    "repetition",
    "inefficiency",
    "error_recovery",
    "data_transformation",
    "decision_sequence",
    "resource_management",
]
Binding = Annotated[
    tuple[str | int, ...],
    Meta(min_length=1, description="A root, then the keys and indexes that lead to a value."),
]
SkillName = Annotated[
    str,
    Meta(
        pattern=r"^[a-z0-9]+(-[a-z0-9]+)*\Z",
        max_length=NAME_LENGTH,
        description=f"lower-case words joined by hyphens, up to {NAME_LENGTH} characters",
    ),
]
Score = Annotated[float, Meta(ge=0, le=10)]
_Rate = Annotated[float, Meta(ge=1e-9, le=1)]
_Positive = Annotated[int, Meta(ge=1, le=10**9)]


class _Part(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Undo(_Part, frozen=True, kw_only=True):
    """The call that reverses another. Its bindings start at that one's `arguments` or `result`."""

    tool: Label
    """The tool that reverses the call."""
    arguments: dict[str, Binding] = {}
    """Each as a path from the first call's arguments or result."""


class Tool(_Part, frozen=True, kw_only=True):
    """What a tool does to the world. An undeclared effect counts as a write."""

    effect: Effect | None = None
    """Undeclared, it counts as a write."""
    system: Label = ""
    """The system that it acts on."""
    undo: Undo | None = None
    """The call that reverses it."""


class Thresholds(_Part, frozen=True, kw_only=True):
    """The thresholds by which patterns are mined and skills are judged."""

    speed_above: Score = 6
    """The score for speed that a pattern must exceed."""
    overhead_below: Score = 3
    """The score for overhead that a pattern must stay under."""
    likelihood_above: Score = 4
    """The score for likely reuse that a pattern must exceed."""
    min_support: _Positive = 5
    """The fewest runs in which a pattern must occur."""
    false_discovery: _Rate = 0.001
    """The rate of chance patterns that mining tolerates."""
    head_start: _Rate = 0.5
    """The share of the usual evidence that an archived skill's pattern needs to return."""

    min_uses: _Positive = 10
    """The uses after which a skill's record is judged."""
    min_success: _Rate = 0.9
    """The share of its uses that must succeed."""
    similarity: _Rate = 0.8
    """How alike two skills must be to merge."""
    together: _Rate = 0.95
    """The share of runs in which two skills must be used together to be chained."""
    archive_after: Duration = "30d"
    """How long a skill may go unused."""

    mature_uses: _Positive = 50
    """The uses that make a skill mature."""
    mature_success: _Rate = 0.95
    """The rate of success that makes a skill mature."""
    burst: _Positive = 5
    """The most new skills in one burst_window before a person is asked."""
    burst_window: Duration = "1d"
    """The time within which a burst is counted."""


class Scores(_Part, frozen=True, kw_only=True):
    speed: Score
    overhead: Score
    likelihood: Score
    future_cost: Score

    @property
    def composite(self) -> float:
        return (
            0.35 * self.speed
            + 0.2 * (10 - self.overhead)
            + 0.25 * self.likelihood
            + 0.2 * self.future_cost
        )


class Condition(_Part, frozen=True, kw_only=True):
    """A test of a value: that it equals `equals` or, without that, is present and not empty."""

    value: Binding
    equals: str | bool | int | None = None


class Action(_Part, frozen=True, kw_only=True):
    """One step of a skill. Its bindings start at `input`, an earlier step's id, or `item`.

    With `each`, the tool is called for every `item` of that list, and the step's result is the
    list of results. With `recovers`, the step runs only if that earlier step failed.
    """

    id: Name
    tool: Label
    arguments: dict[str, Binding] = {}
    each: Binding | None = None
    when: Condition | None = None
    recovers: Name | None = None
    rollback: Undo | None = None


class Output(_Part, frozen=True, kw_only=True):
    """A value that a skill returns. It is null if its step did not run."""

    type: ValueType = "any"
    value: Binding


class RecordedCall(_Part, frozen=True, kw_only=True):
    tool: Label
    arguments: dict[str, Any] = {}
    result: Any = None
    failed: bool = False


class Recording(_Part, frozen=True, kw_only=True):
    """A test: given these inputs and results, the skill makes exactly these calls."""

    inputs: dict[str, Any] = {}
    calls: tuple[RecordedCall, ...]


class Lineage(_Part, frozen=True, kw_only=True):
    """Where a skill came from. `parents` are the fingerprints of the skills it was made from."""

    origin: Literal["written", "mined", "refined", "merged"] = "written"
    agent: Name | None = None
    parents: tuple[Label, ...] = ()


class Skill(_Part, frozen=True, kw_only=True):
    """A procedure over an agent's tools, as data.

    `trigger` lists phrases: a task that has every word of one calls for the skill. `scope` names
    every tool that it may call, rollback included. `prior` is how it scored when it was mined.
    """

    name: SkillName
    description: Annotated[str, Meta(min_length=1, max_length=1024)]
    fingerprint: Label = ""
    pattern: PatternType | None = None
    trigger: tuple[Label, ...] = ()
    scope: tuple[Label, ...]
    risk: Risk
    inputs: dict[Name, ValueType] = {}
    outputs: dict[Name, Output] = {}
    preconditions: tuple[Condition, ...] = ()
    steps: Annotated[tuple[Action, ...], Meta(min_length=1, max_length=32)]
    tests: tuple[Recording, ...] = ()
    lineage: Lineage = Lineage()
    prior: Scores | None = None
