"""Turns what a test found on each verifier into flags, a verdict and its reason.

Offline and live tests differ in how they prove things, and share these rules.
"""

from collections.abc import Sequence

import msgspec

from trimtab.evidence import budget
from trimtab.evidence.measure import Measure
from trimtab.schemas.evidence import Contrast, Flag, Verdict


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """What a test proved about one measure."""

    measure: Measure
    contrast: Contrast
    cleared: bool
    """The objective is proven better, or a guardrail non-inferior."""
    worse: bool
    uneven: bool
    known: bool = True
    """A guardrail's estimate is precise enough to be held against its margin."""
    more_extremes: bool = False
    """The candidate is proven to have more extreme costs, and its mean is worse."""


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 0.5:
        raise ValueError(f"alpha must lie between 0 and 0.5, not {alpha}")


def harm_level(measure: Measure, measures: Sequence[Measure]) -> float:
    """The level at which this measure counts as proven worse."""
    return budget.HARM if measure.objective else budget.GUARDRAILS / (len(measures) - 1)


def conclude(
    findings: Sequence[Finding], doubts: Sequence[Flag], sample: str
) -> tuple[Verdict, str, tuple[Flag, ...]]:
    """The verdict, its reason and the flags. A doubt about the whole sample forces a hold."""
    objective = next(finding for finding in findings if finding.measure.objective)
    flags = (*doubts, *(flag for f in findings for flag in _flags(f, objective.cleared)))
    if doubts:
        return "hold", doubts[0].message, flags
    for finding in findings:
        if harm := _harm(finding):
            return "reject", harm.message, flags
    name, figures = objective.measure.name, f"({means(objective.contrast)}, on {sample})"
    if objective.cleared and not flags:
        return "promote", f"{name} is proven better {figures}.", flags
    if objective.cleared:
        return "hold", f"{name} is proven better {figures}, but {flags[0].message}", flags
    if flags:
        return "hold", f"{name} is not proven better {figures}, and {flags[0].message}", flags
    return "hold", f"{name} is not proven better or worse {figures}.", flags


def _flags(finding: Finding, objective_cleared: bool) -> list[Flag]:
    measure, contrast = finding.measure, finding.contrast
    flags = []
    if finding.uneven:
        coverage = (
            f"is scored for {contrast.candidate_coverage:.1%} of the candidate arm "
            f"and {contrast.control_coverage:.1%} of the control"
        )
        flags.append(_flag("coverage", measure, coverage))
    if harm := _harm(finding):
        return [*flags, harm]
    if measure.objective:
        return flags
    past = _past_margin(finding)
    if past and finding.known:
        flags.append(_flag("guardrail", measure, f"looks worse than {_margin(finding)}"))
    elif objective_cleared and not finding.known and (past or not measure.noninferior):
        unknown = f"is not yet known well enough to judge against {_margin(finding)}"
        flags.append(_flag("guardrail_unknown", measure, unknown))
    if measure.noninferior and not finding.cleared:
        flags.append(_flag("noninferiority", measure, f"is not proven within {_margin(finding)}"))
    return flags


def _harm(finding: Finding) -> Flag | None:
    measure = finding.measure
    if finding.worse and measure.objective:
        return _flag("harm", measure, f"is proven worse ({means(finding.contrast)})")
    if finding.worse and _past_margin(finding):
        return _flag("guardrail", measure, f"is proven worse, and is past {_margin(finding)}")
    if finding.more_extremes and (measure.objective or _past_margin(finding)):
        proven = f"is proven to have more extreme values ({means(finding.contrast)})"
        return _flag("harm" if measure.objective else "guardrail", measure, proven)
    return None


def _past_margin(finding: Finding) -> bool:
    control, candidate = finding.contrast.control, finding.contrast.candidate
    if control is None or candidate is None:
        return False
    return finding.measure.past_margin(control, candidate)


def _flag(code: str, measure: Measure, predicate: str) -> Flag:
    return Flag(code=code, message=f"{measure.name} {predicate}.", verifier=measure.name)


def _margin(finding: Finding) -> str:
    measure = finding.measure
    figures = means(finding.contrast)
    if measure.carried != 1:
        figures += f", itself {measure.carried - 1:+.1%} from the last approved version"
    return f"its {measure.margin * 100:g}% margin ({figures})"


def means(contrast: Contrast) -> str:
    return f"candidate {number(contrast.candidate)}, control {number(contrast.control)}"


def number(mean: float | None) -> str:
    if mean is None:
        return "unscored"
    return f"{mean:,.0f}" if abs(mean) >= 100 else f"{mean:.3g}"
