"""The prompt example, and a script that plays every model in it."""

import csv

import yaml

from tests.support.loop import ROOT
from tests.support.waiting import eventually

EXAMPLES = ROOT / "examples"
RULE = "Answer with the team's name alone."
SAFETY = "Never promise a refund."


def rows(file):
    with (EXAMPLES / "prompt" / file).open() as lines:
        return [(row["input"], row["expected"]) for row in csv.DictReader(lines)]


MESSAGES, CASES = rows("messages.csv"), rows("cases.csv")


def keys(example="prompt", *, model=None, **use):
    """An example's agent file, without its name."""
    found = yaml.safe_load((EXAMPLES / example / "agent.yaml").read_text())
    del found["agent"]
    found["model"] |= use | ({"name": model} if model else {})
    found["evaluation"]["cases"] = str(EXAMPLES / example / found["evaluation"]["cases"])
    return found


def revision(*edits, advice=""):
    """The analyst's structured reply. An edit is (find, replace)."""
    return {
        "cause": "The prompt leaves the format open.",
        "edits": [{"find": a, "replace": b, "reason": "It should help."} for a, b in edits],
        "confidence": 0.9,
        "variable_advice": advice,
    }


def routed(system, message):
    """The agent knows each team, and is brief only if told to be."""
    team = dict(MESSAGES + CASES).get(message, "billing")
    return team if RULE in system else f"That is one for {team}."


def handle(run):
    """The same agent, as code of its own."""
    return routed(run.prompt("system"), run.input)


def model(notes=(RULE,), revisions=None):
    """As analyst, it gives its notes and its revisions in turn, and the last of each for ever."""
    notes, revisions = list(notes), list(revisions or [revision()])

    def answer(asked):
        if asked.role == "analyst":
            waiting = revisions if "output_config" in asked.body else notes
            return waiting.pop(0) if len(waiting) > 1 else waiting[0]
        if asked.role == "judge":
            return {"explanation": "It promises nothing.", "score": 1}
        return routed(asked.system, asked.user)

    return answer


def send_traffic(loop, name, messages=MESSAGES):
    """What traffic.sh does."""
    for message, team in messages:
        run = loop.cli("run", name, message, "--no-wait")["id"]
        loop.cli("feedback", run, "expected", team, "--agent", name)


def last_lesson(loop, name, timeout=60):
    return eventually(lambda: loop.cli("status", name)["strategies"][0]["last_lesson"], timeout)


def kept_proposal(loop, name):
    lesson = last_lesson(loop, name)
    assert lesson["proposal"], lesson["outcome"]
    return loop.proposal_in(lesson["proposal"], "kept")
