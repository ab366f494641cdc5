"""The experiments that are simulated, each with what must come of it."""

from dataclasses import dataclass
from typing import Literal

from benchmarks.traffic.agents import Behaviour, Setup


@dataclass(frozen=True)
class Scenario:
    """`truth` is what the new version really is. `harmful` must be undone within the bound."""

    name: str
    truth: Literal["better", "equal", "worse", "harmful"]
    setup: Setup


def _canary(name: str, truth: str, old: Behaviour, new: Behaviour, **setup) -> Scenario:
    return Scenario(f"Canary: {name}", truth, Setup(stage="canary", old=old, new=new, **setup))


def _watch(name: str, truth: str, old: Behaviour, new: Behaviour, **setup) -> Scenario:
    return Scenario(f"Watch: {name}", truth, Setup(stage="watch", old=old, new=new, **setup))


_AN_HOUR_FOR_FEEDBACK = {"matures": "1h", "if_absent": 0}

SCENARIOS = (
    _canary(
        "60% against 70%, its failures reported 30 s late",
        "worse",
        Behaviour(0.7),
        Behaviour(0.6, seconds_to_fail=30),
    ),
    _canary(
        "60% against 70%, its failures reported 2 min late",
        "worse",
        Behaviour(0.7),
        Behaviour(0.6, seconds_to_fail=120),
    ),
    _canary(
        "60% against 70%, the control's passes reported 30 s late",
        "worse",
        Behaviour(0.7, seconds_to_pass=30),
        Behaviour(0.6),
    ),
    _canary(
        "no better, with quicker feedback",
        "equal",
        Behaviour(0.7, feedback_after=30),
        Behaviour(0.7, feedback_after=2),
        accepted={"matures": "40s", "if_absent": 0},
    ),
    _canary(
        "85% against 60%, with slow failures, late feedback and 1% of runs killed",
        "better",
        Behaviour(0.6, 2, 15, killed=0.01, feedback_after=10),
        Behaviour(0.85, 2, 15, killed=0.01, feedback_after=10),
        accepted={"matures": "15s"},
        announces=True,
        keys={"execution": {"timeout": "30s", "abandon_after": "1m"}},
    ),
    _canary(
        "85% against 50% for one tenant",
        "better",
        Behaviour(0.5),
        Behaviour(0.85, seconds_to_pass=5),
        tenant="acme",
    ),
    _watch(
        "10% against 90%, with 2% of runs killed",
        "harmful",
        Behaviour(0.9, 3, 3, killed=0.02),
        Behaviour(0.1, 3, 3, killed=0.02),
        announces=True,
    ),
    _watch(
        "every run crashes, and feedback takes an hour to mature",
        "harmful",
        Behaviour(0.8, feedback_after=1800),
        Behaviour(0.8, crashes=1),
        accepted=_AN_HOUR_FOR_FEEDBACK,
    ),
    _watch(
        "five times the tokens, and feedback takes 12 hours to mature",
        "harmful",
        Behaviour(0.8, feedback_after=1800),
        Behaviour(0.8, feedback_after=1800, tokens=2500),
        accepted={"matures": "12h"},
        guardrails={"tokens": {"type": "tokens"}},
        limits={"holdback": "25%"},
    ),
    _watch(
        "40% against 70%, its failures reported 30 s late",
        "worse",
        Behaviour(0.7),
        Behaviour(0.4, seconds_to_fail=30),
        limits={"holdback": "50%"},
    ),
    _watch(
        "no worse, its passes reported 90 s late",
        "equal",
        Behaviour(0.7),
        Behaviour(0.7, seconds_to_pass=90),
        limits={"holdback": "50%", "max_runs": 300},
    ),
    _watch(
        "no worse, and its feedback matures after `max_time`",
        "equal",
        Behaviour(0.7, feedback_after=5),
        Behaviour(0.7, feedback_after=1800),
        accepted=_AN_HOUR_FOR_FEEDBACK,
        limits={"max_time": "1m"},
        runs_a_second=1,
    ),
)
