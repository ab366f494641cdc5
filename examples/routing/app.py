"""A router that counts shared words, and simulated requests with their right teams."""

import random
from pathlib import Path

from trimtab.sdk import Agent, Run

WORDS = {
    "accounts": ["password", "login", "locked", "username", "profile"],
    "billing": ["invoice", "refund", "charged", "receipt", "payment"],
    "shipping": ["parcel", "courier", "delayed", "tracking", "delivery"],
}


def handle(run: Run) -> str:
    routes = run.routing("teams").routes

    def overlap(team: str) -> int:
        known = " ".join([routes[team].description, *(e.text for e in routes[team].examples)])
        return len(set(run.input.split()) & set(known.split()))

    return max(sorted(routes), key=overlap)


def simulate(agent: Agent, requests: int = 300) -> str:
    chance = random.Random(1)
    right = 0
    for _ in range(requests):
        team = chance.choice(list(WORDS))
        with agent.run(input=" ".join(chance.sample(WORDS[team], 2))) as run:
            run.output = handle(run)
        agent.feedback(run.id, "right_team", team)
        right += run.output == team
    return f"{right} of {requests} requests reached the right team."


if __name__ == "__main__":
    agent = Agent.load(Path(__file__).with_name("agent.yaml"))
    print(simulate(agent))
