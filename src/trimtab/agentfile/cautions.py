"""Warnings about what is valid in an agent file, but may not be what its author expects."""

from collections.abc import Iterator
from datetime import timedelta

from trimtab.content.problems import Problem
from trimtab.schemas.definition import Definition
from trimtab.schemas.quantities import duration, fraction

_UNITS = ("d", 86_400), ("h", 3600), ("m", 60)


def cautions(definition: Definition) -> Iterator[Problem]:
    """Warns of each experiment whose wait for late scores is at least as long as its max_time."""
    wait = definition.maturity + definition.window
    for name in definition.declarations if wait else ():
        plan = definition.plan(name)
        limits = {"canary": plan.canary.max_time} if definition.verifier_of(name) is None else {}
        if fraction(plan.watch.holdback):
            limits["watch"] = plan.watch.max_time
        for stage, max_time in limits.items():
            if wait >= duration(max_time):
                yield Problem(
                    "long_wait",
                    f'The {stage} of "{name}" takes new units until its max_time of {max_time}, '
                    f"and then waits up to {_spelled(wait)} more to judge them (`matures` plus "
                    "`unit_window`). The strategy's next experiment waits too.",
                )


def _spelled(span: timedelta) -> str:
    seconds = span.total_seconds()
    unit, size = next(((u, size) for u, size in _UNITS if seconds % size == 0), ("s", 1))
    return f"{seconds / size:g}{unit}"
