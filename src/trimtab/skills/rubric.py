"""Scores from 0 to 10, and the gates that they must pass."""

import math
from datetime import datetime
from typing import Literal

from msgspec import Struct

from trimtab.schemas.skills import PatternType, Scores, Thresholds
from trimtab.skills.statistics import Statistics, Tally

Verdict = Literal["accept", "defer", "reject"]


class Figures(Struct, frozen=True, kw_only=True):
    """What the scores are computed from."""

    support: int
    openings: int
    follow_rate: float
    chance: float
    evidence: float  # as a share of what is needed to rule out chance
    turns_saved: float  # in all
    speed_up: float
    needless_calls: float
    added_tokens: float  # as a share of the tokens of the pattern's turns
    saved_tokens: float  # as a share of the tokens of all tool-calling turns


def measure(
    tally: Tally, seen: Statistics, definition_tokens: int, thresholds: Thresholds
) -> Figures:
    pattern = tally.pattern
    openings = seen.openings[pattern.opening]
    # An argument that varies and comes from nowhere is the model's work, which no skill can do.
    usable = 1 - tally.unexplained / tally.occurrences if len(tally.guesses) > 1 else 1.0
    follow_rate = min(usable * tally.hits / openings, 1.0)
    total = sum(seen.calls.values())
    chance = math.prod(seen.calls[tool] / total for tool in pattern.sequence[1:])
    candidates = len(seen.openings) * len(seen.calls) ** (len(pattern.sequence) - 1)
    needed = math.log(2 * candidates / thresholds.false_discovery)
    uses = tally.occurrences if pattern.batch else openings
    needless = tally.planned * uses / tally.occurrences - tally.calls
    added = definition_tokens * uses + needless * tally.result_tokens / tally.calls
    return Figures(
        support=tally.support,
        openings=openings,
        follow_rate=follow_rate,
        chance=chance,
        evidence=min(
            openings * _divergence(follow_rate, chance) / needed,
            tally.support / thresholds.min_support,
        ),
        turns_saved=usable * tally.turns_saved,
        speed_up=1 + usable * tally.turns_saved / tally.occurrences,
        needless_calls=needless,
        added_tokens=added / max(tally.tokens, 1),
        saved_tokens=usable * tally.tokens_saved / max(seen.tokens, 1),
    )


def score(figures: Figures, evidence_needed: float = 1.0) -> Scores:
    proven = figures.evidence >= evidence_needed and figures.chance < 1
    lift = (figures.follow_rate - figures.chance) / (1 - figures.chance) if proven else 0.0
    return Scores(
        speed=speed(figures.speed_up),
        overhead=_scale(figures.added_tokens),
        likelihood=_scale(lift),
        future_cost=_scale(4 * figures.saved_tokens),
    )


def speed(speed_up: float) -> float:
    return _scale(math.log(max(speed_up, 1), 3))


def gate(scores: Scores, figures: Figures, thresholds: Thresholds) -> tuple[Verdict, str]:
    """The verdict and its reason."""
    if scores.speed <= thresholds.speed_above:
        return "reject", (
            f"Speed {scores.speed:.1f} is not above {thresholds.speed_above:g}: "
            f"a use would save {figures.speed_up - 1:.1f} model turns."
        )
    followed = (
        f"it followed {figures.follow_rate:.0%} of {figures.openings} openings, "
        f"against {figures.chance:.0%} by chance"
    )
    failures = []
    if scores.overhead >= thresholds.overhead_below:
        failures.append(
            f"Token overhead {scores.overhead:.1f} is not below {thresholds.overhead_below:g}: "
            f"its definition and {figures.needless_calls:.0f} needless calls would add "
            f"{figures.added_tokens:.0%}."
        )
    if scores.likelihood <= thresholds.likelihood_above:
        scant = f", with {figures.evidence:.0%} of the evidence needed" * (figures.evidence < 1)
        failures.append(
            f"Likelihood {scores.likelihood:.1f} is not above {thresholds.likelihood_above:g}: "
            f"{followed}{scant}."
        )
    if failures:
        return "defer" if len(failures) == 1 else "reject", " ".join(failures)
    return "accept", f"A use saves {figures.speed_up - 1:.1f} model turns, and {followed}."


def _scale(share: float) -> float:
    return round(10 * min(max(share, 0.0), 1.0), 2)


def _divergence(rate: float, chance: float) -> float:
    """Kullback-Leibler divergence, or 0 for a rate that is no better than chance.

    If each of n openings is followed independently with probability `chance`, a rate this high
    has probability at most exp(-n * divergence) (Hoeffding 1963, theorem 1).
    """
    if rate <= chance:
        return 0.0
    missed = (1 - rate) * math.log((1 - rate) / (1 - chance)) if rate < 1 else 0.0
    return rate * math.log(rate / chance) + missed


class PatternVerdict(Struct, frozen=True, kw_only=True):
    """A verdict on a pattern, as it was last given."""

    name: str
    fingerprint: str
    pattern: PatternType
    tools: tuple[str, ...]
    support: int
    verdict: Verdict
    reason: str
    scores: Scores
    at: datetime
