"""The history of an experiment's evidence, at a bounded size."""

from trimtab.promoter.records import Look
from trimtab.schemas.evidence import Evidence

MOST = 120


def extended(history: tuple[Look, ...], evidence: Evidence) -> tuple[Look, ...]:
    """With this look added, in place of any that a recount has undone.

    Past the limit, the look that leaves the smallest gap is dropped.
    """
    look = Look(evidence.units, evidence.log_e_better or 0.0, evidence.log_e_worse or 0.0)
    looks = [*(earlier for earlier in history if earlier.units < look.units), look]
    if len(looks) > MOST:
        del looks[min(range(1, MOST), key=lambda i: looks[i + 1].units - looks[i - 1].units)]
    return tuple(looks)
