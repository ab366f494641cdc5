"""Runs many experiments side by side in one timeline, and checks what came of each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.calibrate.figure import Figure
from benchmarks.traffic.agents import SimulatedAgent
from benchmarks.traffic.scenarios import SCENARIOS, Scenario
from tests.support.timeline import START, Timeline

STEP_SECONDS = 15
# Gross harm is proven by this many runs, and must then be undone within a minute.
RUNS_FOR_PROOF = 300
BOUND_SECONDS = 60
_TRAFFIC_SECONDS = 600
# After the traffic, the clock passes every deadline that an agent file has by default.
_QUIET_STEPS = 60, 120, 300, 3600, 2 * 3600, 86_400, 7 * 86_400, 60
_LEVEL = 0.05
_ENDINGS = "activated", "rejected", "held"


def simulate(timeline: Timeline, each: int) -> dict[str, list[SimulatedAgent]]:
    """`each` experiments for every scenario, by its name, once all deadlines have passed."""
    agents = {
        scenario.name: [
            SimulatedAgent(timeline, f"agent-{index}-{n}", scenario.setup) for n in range(each)
        ]
        for index, scenario in enumerate(SCENARIOS)
    }
    everyone = [agent for group in agents.values() for agent in group]
    for _ in range(_TRAFFIC_SECONDS // STEP_SECONDS):
        for agent in everyone:
            if agent.experimenting:
                agent.send(STEP_SECONDS)
        timeline.advance(STEP_SECONDS)
    for seconds in _QUIET_STEPS:
        timeline.advance(seconds)
    return agents


def figures(agents: dict[str, list[SimulatedAgent]]) -> Iterator[Figure]:
    for scenario in SCENARIOS:
        yield _figure(scenario, agents[scenario.name])
    everyone = [agent for group in agents.values() for agent in group]
    stuck = sum(agent.experimenting for agent in everyone)
    yield Figure(
        "Still running after every deadline", f"{stuck} of {len(everyone)}", "0", not stuck
    )
    kept = filter(None, (agent.decision("kept") for agent in everyone))
    blind = sum(not decision.evidence[-1].runs for decision in kept)
    yield Figure("Watches that ended with no run judged", str(blind), "0", not blind)


def _figure(scenario: Scenario, group: Sequence[SimulatedAgent]) -> Figure:
    size, in_canary = len(group), scenario.setup.stage == "canary"
    ends = [a.decision(*_ENDINGS if in_canary else ("kept", "rolled_back")) for a in group]
    counts = Counter(end.kind if end else "running" for end in ends)
    measured = ", ".join(f"{n} {kind.replace('_', ' ')}" for kind, n in counts.most_common())
    seconds = [(end.at - START).total_seconds() for end in ends if end]
    if scenario.truth in ("better", "harmful") and seconds:
        measured += f"; median {median(seconds):.0f} s, longest {max(seconds):.0f} s"

    match scenario.truth, in_canary:
        case "harmful", _:
            target = f"all rolled back within {BOUND_SECONDS} s of run {RUNS_FOR_PROOF}"
            met = all(map(_undone_in_time, group))
        case "worse", True:
            target, met = "none activated", not counts["activated"]
        case "worse", False:
            target, met = "at least 90% rolled back", counts["rolled_back"] >= 0.9 * size
        case "better", _:
            target, met = "at least 90% activated", counts["activated"] >= 0.9 * size
        case _:
            wrong, most = "activated" if in_canary else "rolled_back", _allowed(size)
            target, met = f"at most {most} {wrong.replace('_', ' ')}", counts[wrong] <= most
    return Figure(scenario.name, measured, target, met)


def _undone_in_time(agent: SimulatedAgent) -> bool:
    rollback, provable_at = agent.decision("rolled_back"), agent.starts[:RUNS_FOR_PROOF][-1]
    return rollback is not None and (rollback.at - provable_at).total_seconds() <= BOUND_SECONDS


def _allowed(size: int) -> int:
    """The errors of a test at its level, with two standard deviations for chance."""
    return int(size * _LEVEL + 2 * (size * _LEVEL * (1 - _LEVEL)) ** 0.5)
