"""The live test of a canary or a watch, valid however often it is looked at.

It assumes that each unit enters once, in an order that does not depend on its arm or its value,
and that its arm was drawn with the share that it records.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from trimtab.evidence import _caveats, _look, budget
from trimtab.evidence._betting import Wealth, imbalance, proves
from trimtab.evidence._track import Track
from trimtab.evidence._verdict import check_alpha, conclude, means
from trimtab.evidence.measure import Measure, objective_of
from trimtab.schemas.evidence import Evidence, Flag
from trimtab.schemas.fields import Arm

ARMS: tuple[Arm, Arm] = ("control", "candidate")


class Unit(msgspec.Struct, frozen=True):
    """A matured unit: its arm, the candidate's share at its first exposure, its frozen means.

    A value that is None or absent is a gap, which might hide a bad score. `skipped` names the
    verifiers that left the unit out by a draw that depends on neither its arm nor its runs.
    """

    arm: Arm
    share: float
    values: dict[str, float | None]
    runs: int = 1
    skipped: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.arm not in ARMS:
            raise ValueError(f"arm must be one of {ARMS}, not {self.arm!r}")
        if not 0 < self.share < 1:
            raise ValueError(f"share must lie strictly between 0 and 1, not {self.share}")


class Tally(msgspec.Struct):
    """An experiment's whole state, of constant size. Store it as JSON; read it with `judge`."""

    units: int = 0
    runs: int = 0
    candidates: int = 0
    expected_candidates: float = 0.0
    split: Wealth = msgspec.field(default_factory=Wealth)
    tracks: dict[str, Track] = {}


def observe(tally: Tally, measures: Sequence[Measure], units: Iterable[Unit]) -> Tally:
    """A new tally with these units entered in order. How they are batched makes no difference."""
    tally = msgspec.convert(msgspec.to_builtins(tally), Tally)
    tracks = [(measure, tally.tracks.setdefault(measure.name, Track())) for measure in measures]
    for unit in units:
        arm, share = unit.arm, unit.share
        tally.units += 1
        tally.runs += unit.runs
        tally.candidates += arm == "candidate"
        tally.expected_candidates += share
        tally.split.add(imbalance(arm, share) / max(share, 1 - share))
        for measure, track in tracks:
            if measure.name not in unit.skipped:
                track.add(measure, arm, share, measure.clamp(unit.values.get(measure.name)))
    return tally


def judge(
    tally: Tally, measures: Sequence[Measure], *, stage: Literal["canary", "watch"], alpha: float
) -> Evidence:
    """The evidence so far. A hold means: keep collecting, unless it is `futile`."""
    check_alpha(alpha)
    looks = {
        m.name: _look.look_at(tally.tracks.get(m.name) or Track(), m, measures) for m in measures
    }
    objective = looks[objective_of(measures).name]
    findings = [_look.finding(look, measures, stage, alpha) for look in looks.values()]
    sample = f"{tally.units:,} {'unit' if tally.units == 1 else 'units'}"
    split = _split_flags(tally)
    verdict, reason, flags = conclude(findings, split, sample)
    if stage == "watch":
        # Going back to the parent is safe, so a doubtful split does not shield a harmful version.
        undoubted, why, _ = conclude(findings, (), sample)
        if undoubted == "reject":
            verdict, reason = undoubted, why
        else:
            suspicions = [flag for look in looks.values() if (flag := _look.suspicion(look))]
            flags += tuple(suspicions)
            reason = " ".join(
                [reason, *(f.message for f in suspicions), _caveats.of_watch(findings)]
            )
    elif verdict == "promote":
        reason = " ".join([reason, *_caveats.of_promotion(findings)])
    elif (
        verdict == "hold"
        and not _compromised(flags)
        and (limit := _look.futility(objective, alpha))
    ):
        found = next(finding for finding in findings if finding.measure.objective)
        reason = f"{limit} ({means(found.contrast)}, on {sample})."
        flags = (Flag(code="futile", message=reason, verifier=objective.measure.name), *flags)
    can_settle = verdict == "hold" and not (_compromised(flags) or _has(flags, "futile"))
    return Evidence(
        stage=stage,
        verdict=verdict,
        reason=reason,
        alpha=alpha,
        units=tally.units,
        runs=tally.runs,
        contrasts=tuple(finding.contrast for finding in findings),
        flags=flags,
        log_e_better=objective.log_e_cleared,
        log_e_worse=objective.log_e_worse,
        runs_to_settle=_look.runs_to_settle(looks.values(), tally.runs, alpha)
        if can_settle
        else None,
    )


def objective_proven(evidence: Evidence) -> bool:
    """Whether the objective is proven better on a sound sample, whatever the guardrails say."""
    if evidence.log_e_better is None or _compromised(evidence.flags):
        return False
    return proves(evidence.log_e_better, evidence.alpha)


def futile(evidence: Evidence) -> bool:
    """Whether a canary has ruled out any gain worth having, and should be given up."""
    return _has(evidence.flags, "futile")


def suspects_extremes(evidence: Evidence) -> bool:
    """Whether a watch has seen extreme costs that would be harm, but too few to prove it.

    A small holdback meets almost none, whichever version is at fault. An even split settles it.
    """
    return _has(evidence.flags, "extremes")


def _split_flags(tally: Tally) -> tuple[Flag, ...]:
    if not proves(tally.split.log_e_either(), budget.SPLIT):
        return ()
    message = (
        f"The split is not the configured one: the candidate has {tally.candidates:,} of "
        f"{tally.units:,} units, where about {tally.expected_candidates:,.0f} were expected."
    )
    return (Flag(code="split", message=message),)


def _compromised(flags: Iterable[Flag]) -> bool:
    return _has(flags, "coverage", "split")


def _has(flags: Iterable[Flag], *codes: str) -> bool:
    return any(flag.code in codes for flag in flags)
