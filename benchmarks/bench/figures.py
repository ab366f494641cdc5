"""What a measurement yields, and how it is shown."""

from collections.abc import Iterable, Sequence
from statistics import median

from msgspec import Struct


class Target(Struct, frozen=True, omit_defaults=True):
    at_least: float | None = None
    at_most: float | None = None

    def met_by(self, value: float) -> bool:
        high_enough = self.at_least is None or value >= self.at_least
        return high_enough and (self.at_most is None or value <= self.at_most)

    def __str__(self) -> str:
        bounds = ("at least", self.at_least), ("at most", self.at_most)
        return ", ".join(f"{words} {bound:g}" for words, bound in bounds if bound is not None)


class Figure(Struct, frozen=True, kw_only=True):
    """One quantity, measured once in each repeat.

    With a `reference`, which has a value for each repeat too, the result is the median of the
    repeats' ratios. Without one, it is the median of `ours`. The target applies to the result.
    """

    key: str
    what: str
    unit: str
    ours: Sequence[float]
    reference: Sequence[float] = ()
    target: Target | None = None

    @property
    def repeats(self) -> list[float]:
        if not self.reference:
            return list(self.ours)
        return [ours / theirs for ours, theirs in zip(self.ours, self.reference, strict=True)]

    @property
    def result(self) -> float:
        return median(self.repeats)

    @property
    def spread(self) -> tuple[float, float]:
        return min(self.repeats), max(self.repeats)

    @property
    def met(self) -> bool | None:
        return self.target.met_by(self.result) if self.target else None


def table(figures: Iterable[Figure]) -> str:
    """As Markdown, the way that docs/explanation/performance.md holds it."""
    head = "Figure", "trimtab", "Reference", "Ratio", "Range (repeats)", "Target"
    rows = [head, ("---",) * len(head), *map(_row, figures)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _row(figure: Figure) -> tuple[str, ...]:
    low, high = map(_number, figure.spread)
    count = len(figure.ours)
    return (
        f"`{figure.key}`: {figure.what}",
        f"{_number(median(figure.ours))} {figure.unit}",
        f"{_number(median(figure.reference))} {figure.unit}" if figure.reference else "",
        _number(figure.result) if figure.reference else "",
        f"{low} to {high} ({count})" if count > 1 else "once",
        f"{figure.target}: {'met' if figure.met else '**missed**'}" if figure.target else "",
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
