"""The offline test: parent and candidate on the same cases, looked at once.

It assumes that cases are independent, and that the candidate was written without seeing them.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

import msgspec

from trimtab.evidence import _signflip, budget
from trimtab.evidence._betting import Wealth, proves
from trimtab.evidence._verdict import Finding, check_alpha, conclude, harm_level
from trimtab.evidence.measure import Measure, objective_of
from trimtab.schemas.evidence import Contrast, Evidence, Flag


class Pair(msgspec.Struct, frozen=True):
    """One case's scores by verifier. None or absent is missing."""

    control: dict[str, float | None]
    candidate: dict[str, float | None]


def compare(
    measures: Sequence[Measure], pairs: Sequence[Pair], *, alpha: float, min_pairs: int
) -> Evidence:
    """Promote on a gain significant at `alpha` with no flags, reject on proven harm, else hold.

    `min_pairs` counts the cases on which both versions have a score for the objective.
    """
    check_alpha(alpha)
    objective = objective_of(measures)
    columns = {measure.name: _Column(measure, pairs) for measure in measures}
    p_value = columns[objective.name].p_despite_gaps(1)
    findings = [
        _finding(column, measures, alpha, significant=p_value <= alpha)
        for column in columns.values()
    ]
    cases = len(columns[objective.name].complete)
    doubts = []
    if cases < min_pairs:
        message = (
            f"Too few cases: {cases:,} have a score for {objective.name} on both versions, "
            f"and {min_pairs:,} are needed."
        )
        doubts.append(Flag(code="too_few_cases", message=message, verifier=objective.name))
    sample = f"{cases:,} cases, p = {p_value:.2g} where {alpha:.2g} is needed"
    verdict, reason, flags = conclude(findings, doubts, sample)
    return Evidence(
        stage="eval",
        verdict=verdict,
        reason=reason,
        alpha=alpha,
        units=cases,
        runs=2 * len(pairs),
        contrasts=tuple(finding.contrast for finding in findings),
        flags=flags,
        p_value=p_value,
    )


class _Column:
    """One measure's (control, candidate) scores on every case."""

    def __init__(self, measure: Measure, pairs: Sequence[Pair]) -> None:
        name, clamp = measure.name, measure.clamp
        self.measure = measure
        self.scores = [(clamp(p.control.get(name)), clamp(p.candidate.get(name))) for p in pairs]
        self.complete = [(a, b) for a, b in self.scores if a is not None and b is not None]
        self.gains = [measure.sign * (b - a) for a, b in self.complete]

    def gains_despite_gaps(self) -> list[list[float]]:
        """The gains with each lone gap filled by the lowest score seen, then by the highest.

        A version that hides scores can fool one of these fillings, but not both.
        """
        scored = [(a, b) for a, b in self.scores if a is not None or b is not None]
        if len(scored) == len(self.complete):
            return [self.gains]
        seen = [score for pair in scored for score in pair if score is not None]
        sign = self.measure.sign
        return [
            [sign * ((fill if b is None else b) - (fill if a is None else a)) for a, b in scored]
            for fill in (min(seen), max(seen))
        ]

    def p_despite_gaps(self, direction: int) -> float:
        """The p-value of a gain (1) or a loss (-1) that holds however the gaps are filled."""
        return max(
            _signflip.p_value(direction * gain for gain in gains)
            for gains in self.gains_despite_gaps()
        )

    def uneven(self, level: float) -> bool:
        lone = [(a is None) - (b is None) for a, b in self.scores]
        direction = 1 if sum(lone) > 0 else -1
        return 2 * _signflip.p_value(direction * gap for gap in lone) <= level


def _finding(
    column: _Column, measures: Sequence[Measure], alpha: float, *, significant: bool
) -> Finding:
    measure = column.measure
    uneven = column.uneven(budget.COVERAGE / len(measures))
    gain = math.fsum(column.gains)
    if measure.objective:
        cleared = significant and gain > 0
    else:
        cleared = measure.noninferior and _noninferior(column, alpha)
    worse = False
    if gain < 0:
        p = column.p_despite_gaps(-1) if uneven else _signflip.p_value(-g for g in column.gains)
        worse = p <= harm_level(measure, measures)
    contrast = _contrast(column, alpha)
    return Finding(measure=measure, contrast=contrast, cleared=cleared, worse=worse, uneven=uneven)


def _noninferior(column: _Column, alpha: float) -> bool:
    """Whether a loss as large as the margin is excluded.

    This bets on the mean. A sign-flip test of shifted gains would take five ties as proof.
    """
    if not column.complete:
        return False
    measure = column.measure
    control = fmean(a for a, _ in column.complete)
    tolerance = measure.provable_tolerance(control)
    span = measure.high - measure.low
    for gains in column.gains_despite_gaps():
        reach = min(span, max(2 * abs(control), *map(abs, gains))) if control else span
        wealth = Wealth()
        for gain in gains:
            wealth.add((gain + tolerance) / (reach + abs(tolerance)))
        if not proves(wealth.log_e(1), alpha):
            return False
    return True


def _contrast(column: _Column, alpha: float) -> Contrast:
    """The means over complete pairs, with a normal interval at 1 - 2 alpha."""
    measure, complete = column.measure, column.complete
    low = high = None
    if len(complete) > 1:
        mean = fmean(column.gains)
        variance = math.fsum((gain - mean) ** 2 for gain in column.gains) / (len(complete) - 1)
        radius = -NormalDist().inv_cdf(alpha) * math.sqrt(variance / len(complete))
        difference, span = measure.sign * mean, measure.high - measure.low
        low, high = max(difference - radius, -span), min(difference + radius, span)
    control_units = sum(a is not None for a, _ in column.scores)
    candidate_units = sum(b is not None for _, b in column.scores)
    cases = max(1, len(column.scores))
    return Contrast(
        verifier=measure.name,
        objective=measure.objective,
        control=fmean(a for a, _ in complete) if complete else None,
        candidate=fmean(b for _, b in complete) if complete else None,
        low=low,
        high=high,
        control_units=control_units,
        candidate_units=candidate_units,
        control_coverage=control_units / cases,
        candidate_coverage=candidate_units / cases,
        improved=sum(gain > 0 for gain in column.gains),
        regressed=sum(gain < 0 for gain in column.gains),
    )
