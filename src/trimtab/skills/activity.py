"""What an agent's runs show of its skills: each one's uses, and the health of the whole."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

import msgspec
from msgspec import Struct, structs

from trimtab.schemas.fields import SHARED
from trimtab.schemas.runs import Run, Step
from trimtab.schemas.skills import PREFIX
from trimtab.skills.episodes import SKILL_STEP, Episode
from trimtab.skills.interpreter import Outcome
from trimtab.skills.usage import Uses

_FADE = 0.99


class Sums(Struct, frozen=True, kw_only=True):
    """Sums over runs. A step is a call of a tool or a skill that the agent itself made."""

    runs: float = 0
    runs_with_skill: float = 0
    steps: float = 0
    patterns: float = 0
    uses: float = 0
    successes: float = 0

    def after(self, run: "Sums") -> "Sums":
        """The sums with one more run. Earlier runs decay, so ratios follow the last 100 or so."""
        return Sums(**{k: _FADE * v + getattr(run, k) for k, v in structs.asdict(self).items()})


class Health(Struct, frozen=True, kw_only=True):
    """How much an agent's skills are used, and how well. A rate with no data is null."""

    reuse_rate: float | None
    steps_per_task: float | None
    success_rate: float | None
    patterns_per_run: float | None
    tokens_saved: int


class Use(Struct, frozen=True):
    skill: str
    version: int
    outcome: Outcome


class Activity(Struct, frozen=True, kw_only=True):
    """An agent's use of its skills.

    `uses` is by skill and version. `sequels` counts the runs in which one skill followed another.
    """

    last_run_at: datetime | None = None
    sums: Sums = Sums()
    tokens_saved: int = 0
    uses: dict[str, dict[int, Uses]] = {}
    runs: dict[str, int] = {}
    sequels: dict[str, dict[str, int]] = {}

    @property
    def health(self) -> Health:
        sums = self.sums
        return Health(
            reuse_rate=_ratio(sums.runs_with_skill, sums.runs),
            steps_per_task=_ratio(sums.steps, sums.runs),
            success_rate=_ratio(sums.successes, sums.uses),
            patterns_per_run=_ratio(sums.patterns, sums.runs),
            tokens_saved=self.tokens_saved,
        )

    def of(self, skill: str, version: int) -> Uses:
        return self.uses.get(skill, {}).get(version, Uses())

    def after(
        self, episode: Episode, used: Sequence[Use], patterns: int, at: datetime
    ) -> "Activity":
        """The activity with one more run counted."""
        uses, sequels, runs = dict(self.uses), dict(self.sequels), Counter(self.runs)
        for use in used:
            versions = uses.get(use.skill, {})
            record = versions.get(use.version, Uses()).after(use.outcome, at)
            uses[use.skill] = versions | {use.version: record}
        names = list(dict.fromkeys(use.skill for use in used))
        runs.update(names)
        for first, second in pairwise(names):
            counts = sequels.get(first, {})
            sequels[first] = counts | {second: counts.get(second, 0) + 1}
        succeeded = [use for use in used if use.outcome.status == "succeeded"]
        run = Sums(
            runs=1,
            runs_with_skill=bool(used),
            steps=len(episode.calls),
            patterns=patterns,
            uses=len(used),
            successes=len(succeeded),
        )
        return Activity(
            last_run_at=max(self.last_run_at or at, at),
            sums=self.sums.after(run),
            tokens_saved=self.tokens_saved + _tokens_saved(episode, succeeded),
            uses=uses,
            runs=dict(runs),
            sequels=sequels,
        )


def uses_in(run: Run, steps: Sequence[Step]) -> Iterator[Use]:
    """A run's uses of shared versions of skills. A refusal is not a use."""
    for step in steps:
        served = run.strategies.get(PREFIX + step.name)
        if step.type != SKILL_STEP or served is None or served.tenant != SHARED:
            continue
        try:
            outcome = msgspec.convert(step.result, Outcome)
        except msgspec.ValidationError:  # It was interrupted, and has no outcome.
            continue
        if outcome.status != "refused":
            yield Use(step.name, served.version, outcome)


def _tokens_saved(episode: Episode, succeeded: Sequence[Use]) -> int:
    """An estimate: each call after a skill's first saves a model turn like the one that asked."""
    turn = {call.tool: call.tokens for call in episode.calls}
    return sum(max(use.outcome.calls - 1, 0) * turn.get(use.skill, 0) for use in succeeded)


def _ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
