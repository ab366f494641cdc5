"""A detector that pages for full disks, and a simulated engineer who cares from 80% on."""

import random
from pathlib import Path
from typing import Any

from trimtab.sdk import Agent, Run


def handle(run: Run) -> dict[str, Any]:
    """The output holds the signal as well as the decision: the learner needs both."""
    return {"percent_full": run.input, "paged": run.input >= run.settings("paging")["threshold"]}


def simulate(agent: Agent, disks: int = 300) -> str:
    chance = random.Random(1)
    false_alarms = missed = 0
    for _ in range(disks):
        matters = chance.random() < 0.25
        with agent.run(input=chance.randint(80, 99) if matters else chance.randint(5, 65)) as run:
            run.output = handle(run)
        if run.output["paged"]:
            agent.feedback(run.id, "accepted", matters)
            false_alarms += not matters
        elif matters:
            agent.feedback(run.id, "missed", True)
            missed += 1
    return f"Of {disks} disks, {false_alarms} were false alarms and {missed} were missed."


if __name__ == "__main__":
    agent = Agent.load(Path(__file__).with_name("agent.yaml"))
    print(simulate(agent))
