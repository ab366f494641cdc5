"""A digest that ranks items by a policy, and a simulated reader who reacts to each item."""

from pathlib import Path

from trimtab.sdk import Agent, Run

ITEMS = [
    {"person": "marketing", "topic": "newsletters"},
    {"person": "facilities", "topic": "parking"},
    {"person": "on-call", "topic": "incidents"},
]
READER = {"newsletters": "skip", "incidents": "expand"}
POINTS = {"boosted": 1, "high": 1, "demoted": -1, "low": -1}


def handle(run: Run) -> list[dict[str, str]]:
    policy = run.settings("ranking")

    def points(item: dict[str, str]) -> int:
        ranks = policy["people"].get(item["person"]), policy["topics"].get(item["topic"])
        return sum(POINTS.get(rank, 0) for rank in ranks)

    return sorted(run.input, key=points, reverse=True)


def simulate(agent: Agent, days: int = 30) -> str:
    opened = 0
    for _ in range(days):
        with agent.run(input=ITEMS) as run:
            run.output = digest = handle(run)
        for item in digest:
            if signal := READER.get(item["topic"]):
                agent.feedback(run.id, signal, True, subjects=item)
        liked = READER.get(digest[0]["topic"]) == "expand"
        agent.feedback(run.id, "opened_top", liked)
        opened += liked
    return f"The top item was opened on {opened} of {days} days."


if __name__ == "__main__":
    agent = Agent.load(Path(__file__).with_name("agent.yaml"))
    print(simulate(agent))
