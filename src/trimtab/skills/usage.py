"""How a skill has done in use, and its composite score in the light of that."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from trimtab.schemas.skills import Scores
from trimtab.skills.interpreter import Outcome
from trimtab.skills.rubric import speed

_RECENT = 100
_PRIOR_USES = 10


class Uses(Struct, frozen=True, kw_only=True):
    """One version's record with one agent."""

    last_at: datetime | None = None
    count: int = 0
    successes: int = 0
    calls: int = 0  # in the successful uses
    failures: dict[str, int] = {}  # by step
    recent: tuple[bool, ...] = ()

    @property
    def success_rate(self) -> float | None:
        return self.successes / self.count if self.count else None

    def after(self, outcome: Outcome, at: datetime) -> "Uses":
        succeeded = outcome.status == "succeeded"
        failed = {outcome.step: self.failures.get(outcome.step, 0) + 1} if outcome.step else {}
        return Uses(
            last_at=max(self.last_at or at, at),
            count=self.count + 1,
            successes=self.successes + succeeded,
            calls=self.calls + outcome.calls * succeeded,
            failures=self.failures | failed,
            recent=(*self.recent, succeeded)[-_RECENT:],
        )


def composite(prior: Scores, uses: Uses) -> float:
    """The composite score after these uses. The mined or imported one weighs as ten uses."""
    observed = replace(prior, speed=speed(uses.calls / max(uses.successes, 1))).composite
    return (_PRIOR_USES * prior.composite + uses.successes * observed) / (_PRIOR_USES + uses.count)
