"""How much an estimate can tell: whether a guardrail is known, and what loss would be seen.

Both take the difference between the means to be normal, which needs some tens of units an arm.
"""

import math

from trimtab.evidence._track import Track
from trimtab.evidence.measure import Measure

_MARGIN_IN_ERRORS = 1.53
"""Once the margin is this many standard errors, the estimate decides, wherever it lies."""
_LOG_ODDS = 8.0
_BEYOND_DOUBT = 3.5
_FINEST_MARGIN = 0.01
"""No sample resolves a margin of 0, so a narrower one than this is resolved only this finely."""
# Set by simulation, so that the bet finds the loss at least four times in five.
_POWER_IN_ERRORS, _UNITS_PER_LOG = 1.05, 2.8
_FOUR_IN_FIVE = 0.84


def is_known(measure: Measure, control: float, difference: float, error: float) -> bool:
    """Whether the estimate may decide on which side of its margin a guardrail lies.

    This is a triangular test (Anderson 1960, "A modification of the sequential probability ratio
    test to reduce the sample size") of no loss against twice the margin, wrong about 7% of the time
    at either. A loss between the two may fall on either side.
    """
    resolution = _resolution(measure, control)
    distance = abs(measure.tolerance(control) + measure.sign * difference)
    still_open = 1 - 1 / sample_multiple(measure, control, error)
    boundary = _LOG_ODDS * still_open * error**2 / (2 * resolution)
    return distance >= min(boundary, _BEYOND_DOUBT * error)


def sample_multiple(measure: Measure, control: float, error: float) -> float:
    """At how many times today's sample a guardrail is known, at the latest."""
    multiple = _MARGIN_IN_ERRORS * error / _resolution(measure, control)
    return max(1.0, multiple * multiple)


def detectable_loss(measure: Measure, track: Track, level: float) -> float | None:
    """The least loss that a test at this level rejects four times in five, if any is possible.

    It must stand out from the noise. It must also add up to a proof on bets whose stakes are
    bounded, which is the harder part for few units or for scores that never vary.
    """
    if not (estimate := track.difference(measure)):
        return None
    (_, error), control, (low, high) = estimate, track.control.mean, track.window.bounds(measure)
    needed = -math.log(level)
    noise = (math.sqrt(2 * needed) + _POWER_IN_ERRORS) * error
    scarcity = 1 / track.control.scored + 1 / track.candidate.scored
    loss = math.hypot(noise, _UNITS_PER_LOG * needed * (high - low) * scarcity)
    if not measure.objective:
        loss = max(loss, measure.tolerance(control) + _FOUR_IN_FIVE * error)
    return loss if loss <= abs(measure.worst - control) else None


def _resolution(measure: Measure, control: float) -> float:
    margin = max(measure.margin, _FINEST_MARGIN)
    return margin * abs(control) or margin * (measure.high - measure.low)
