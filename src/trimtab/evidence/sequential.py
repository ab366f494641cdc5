"""The live test of a canary or a watch, valid however often it is looked at.

It assumes that each unit enters once, in an order that does not depend on its arm or its value,
and that its arm was drawn with the share that it records.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from trimtab.evidence import _limits, _precision, budget
from trimtab.evidence._betting import Wealth, proves
from trimtab.evidence._track import Track
from trimtab.evidence._verdict import Finding, check_alpha, conclude, harm_level, means, number
from trimtab.evidence.measure import Measure, objective_of
from trimtab.schemas.evidence import Contrast, Evidence, Flag

# The interval is at its tightest from some hundreds to some thousands of units.
_INTERVAL_PRIOR_UNITS = 100


class Unit(msgspec.Struct, frozen=True):
    """A matured unit: its arm, the candidate's share at its first exposure, its frozen means.

    A value that is None or absent is a gap, which might hide a bad score. `skipped` names the
    verifiers that left the unit out by a draw that depends on neither its arm nor its runs.
    """

    candidate: bool
    share: float
    values: dict[str, float | None]
    runs: int = 1
    skipped: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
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
        candidate, share = unit.candidate, unit.share
        tally.units += 1
        tally.runs += unit.runs
        tally.candidates += candidate
        tally.expected_candidates += share
        tally.split.add((candidate - share) / max(share, 1 - share))
        for measure, track in tracks:
            if measure.name not in unit.skipped:
                track.add(measure, candidate, share, measure.clamp(unit.values.get(measure.name)))
    return tally


def judge(
    tally: Tally, measures: Sequence[Measure], *, stage: Literal["canary", "watch"], alpha: float
) -> Evidence:
    """The evidence so far. A hold means: keep collecting, unless it is `futile`."""
    check_alpha(alpha)
    looks = {m.name: _look(tally.tracks.get(m.name) or Track(), m, measures) for m in measures}
    objective = looks[objective_of(measures).name]
    findings = [_finding(look, measures, stage, alpha) for look in looks.values()]
    sample = f"{tally.units:,} {'unit' if tally.units == 1 else 'units'}"
    split = _split_flags(tally)
    verdict, reason, flags = conclude(findings, split, sample)
    if stage == "watch":
        # Going back to the parent is safe, so a doubtful split does not shield a harmful version.
        undoubted, why, _ = conclude(findings, (), sample)
        if undoubted == "reject":
            verdict, reason = undoubted, why
        else:
            suspicions = [flag for look in looks.values() if (flag := _suspicion(look))]
            flags += tuple(suspicions)
            reason = " ".join(
                [reason, *(f.message for f in suspicions), _limits.of_watch(findings)]
            )
    elif verdict == "promote":
        reason = " ".join([reason, *_limits.of_promotion(findings)])
    elif verdict == "hold" and not _compromised(flags) and (limit := _futility(objective, alpha)):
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
        runs_to_settle=_runs_to_settle(looks.values(), tally.runs, alpha) if can_settle else None,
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


class _Look(msgspec.Struct, frozen=True):
    measure: Measure
    track: Track
    gain: float
    """How much better the candidate's mean is; 0 until both arms have a score."""
    uneven: bool
    known: bool
    log_e_cleared: float
    log_e_worse: float


def _look(track: Track, measure: Measure, measures: Sequence[Measure]) -> _Look:
    uneven = proves(track.log_e_uneven(), budget.COVERAGE / len(measures))
    cleared = track.log_e_despite_gaps(1)
    worse = track.log_e_despite_gaps(-1) if uneven else track.scores.log_e(-1)
    estimate = track.difference(measure)
    gain = measure.sign * estimate[0] if estimate else 0.0
    # The bets see clipped values. Rare extremes that turn the mean around cancel their proof.
    if not estimate or (measure.objective and gain <= 0):
        cleared = min(cleared, 0.0)
    if gain >= 0:
        worse = min(worse, 0.0)
    # A verifier that scores no live run, such as one that needs a right answer, is not waited for.
    known = not (track.control.scored or track.candidate.scored)
    if estimate:
        known = _precision.is_known(measure, track.control.mean, *estimate)
    return _Look(measure, track, gain, uneven, known, cleared, worse)


def _finding(look: _Look, measures: Sequence[Measure], stage: str, alpha: float) -> Finding:
    measure, track = look.measure, look.track
    level, contrast = harm_level(measure, measures), _contrast(track, measure, alpha)
    if stage == "watch":
        loss = _precision.detectable_loss(measure, track, level)
        contrast = msgspec.structs.replace(contrast, detectable_loss=loss)
    costs = sum(other.better == "lower" for other in measures)
    return Finding(
        measure=measure,
        contrast=contrast,
        cleared=proves(look.log_e_cleared, alpha),
        worse=proves(look.log_e_worse, level),
        uneven=look.uneven,
        known=look.known,
        more_extremes=_has_extremes(look)
        and proves(track.extremes.log_e(), budget.EXTREMES / costs),
    )


def _has_extremes(look: _Look) -> bool:
    """Whether the candidate has extreme costs, and a mean that would be harm."""
    measure, track = look.measure, look.track
    if not track.extremes.candidate or look.gain >= 0 or look.uneven:
        return False
    return measure.objective or measure.past_margin(track.control.mean, track.candidate.mean)


def _suspicion(look: _Look) -> Flag | None:
    name, extremes = look.measure.name, look.track.extremes
    if not _has_extremes(look) or extremes.log_e() <= 0:
        return None
    message = (
        f"{name} has a worse mean and more extreme values, but too few for proof "
        f"({extremes.candidate:,} in the candidate, {extremes.control:,} in the control)."
    )
    return Flag(code="extremes", message=message, verifier=name)


def _futility(objective: _Look, alpha: float) -> str | None:
    """Why to give up, if no gain is proven and one worth having is ruled out."""
    measure, track = objective.measure, objective.track
    worthwhile = track.worthwhile_gain(measure)
    if worthwhile is None or objective.gain >= worthwhile or proves(objective.log_e_cleared, alpha):
        return None
    if not proves(track.shortfall.log_e(-1), budget.FUTILITY):
        return None
    return f"A gain of {number(worthwhile)} or more in {measure.name} is ruled out"


def _contrast(track: Track, measure: Measure, alpha: float) -> Contrast:
    """The means, with Robbins's normal-mixture confidence sequence at 1 - 2 alpha."""
    low = high = None
    if estimate := track.difference(measure):
        difference, error = estimate
        growth = (track.control.scored + track.candidate.scored) / _INTERVAL_PRIOR_UNITS
        radius = error * math.sqrt((1 + 1 / growth) * math.log((1 + growth) / (2 * alpha) ** 2))
        span = measure.high - measure.low
        low, high = max(difference - radius, -span), min(difference + radius, span)
    extremes_possible = track.candidate.scored and track.window.extreme(measure) is not None
    return Contrast(
        verifier=measure.name,
        objective=measure.objective,
        control=track.control.mean if track.control.scored else None,
        candidate=track.candidate.mean if track.candidate.scored else None,
        low=low,
        high=high,
        control_units=track.control.scored,
        candidate_units=track.candidate.scored,
        control_coverage=track.control.coverage,
        candidate_coverage=track.candidate.coverage,
        extreme_rate=(
            track.extremes.highest_rate(track.candidate.scored) if extremes_possible else None
        ),
    )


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


def _runs_to_settle(looks: Iterable[_Look], runs: int, alpha: float) -> int | None:
    """Further runs until the slowest open question closes, if today's estimates are the truth."""
    multiples = []
    for look in looks:
        measure = look.measure
        needs_proof = measure.objective or measure.noninferior
        if proves(look.log_e_cleared, alpha) if needs_proof else look.known:
            continue
        estimate = look.track.difference(measure)
        if estimate is None:
            return None
        difference, error = estimate
        if not needs_proof:
            multiples.append(
                _precision.sample_multiple(measure, look.track.control.mean, error) - 1
            )
            continue
        gain = measure.sign * difference
        if not measure.objective:
            gain = max(0.0, gain + measure.provable_tolerance(look.track.control.mean))
        if abs(gain) <= error / 2:
            return None
        level, log_e = (alpha, look.log_e_cleared) if gain > 0 else (budget.HARM, look.log_e_worse)
        # An effect of z standard errors earns about z^2 / 2 of log evidence per sample this size.
        multiple = (-math.log(level) - log_e) * 2 * (error / gain) ** 2
        if gain < 0:
            return math.ceil(runs * multiple)
        multiples.append(multiple)
    return math.ceil(runs * max(multiples)) if multiples else None
