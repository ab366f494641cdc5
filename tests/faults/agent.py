"""The agent that the load runs, in the SDK and in executors."""

import asyncio
import threading
import uuid

from trimtab.plugins import Draft

PROMPT = "Write a short briefing for the reader, in plain words."
KEYS = {
    "entrypoint": "tests.faults.agent:handle",
    "objective": {"success_criteria": "The reader acts.", "optimize_for": "accepted"},
    "strategies": {
        "system": {"kind": "prompt", "content": PROMPT},
        "style": {"kind": "prompt", "content": PROMPT, "learner": "tests.faults.agent:reword"},
    },
    "verifiers": {
        "accepted": {"type": "feedback", "matures": "1s", "if_absent": 0},
        "completed": {"type": "status"},
    },
    "improve": {"approval": "manual", "every": "weekly"},
}

_SIGNALS = (), (True,), (True, False), (False, True)


def handle(run):
    if run.input == "hang":
        threading.Event().wait()
    with run.step("write"):
        return run.prompt("system")


def serve(agent, run_id, number):
    """One run in the SDK, with its feedback."""
    with agent.run(id=run_id, input=number) as run:
        run.output = handle(run)
    give_feedback(agent, run_id, number)


def give_feedback(agent, run_id, number):
    """None, one signal, or a signal and its correction."""
    for value in _SIGNALS[number % len(_SIGNALS)]:
        agent.feedback(run_id, "accepted", value)


def scores_due(number):
    return {"completed": 1, "accepted": int((False, *_SIGNALS[number % len(_SIGNALS)])[-1])}


def fresh_prompt():
    return f"{PROMPT} Sign it {uuid.uuid4().hex[:12].translate(_LETTERS)}."


_LETTERS = str.maketrans("0123456789", "ghijklmnop")  # A guard could take digits for a phone's.


async def reword(lesson):
    return Draft(content=fresh_prompt(), summary="Sign it", rationale="It was asked for.")


def verify_in_a_thread(observation):
    if observation.run.input == "stall":
        threading.Event().wait()
    return 1


async def verify_in_a_task(observation):
    if observation.run.input == "stall":
        await asyncio.Event().wait()
    return 1
