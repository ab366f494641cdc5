"""A verifier and learners that the services import in tests."""

import asyncio
import os
from pathlib import Path

from trimtab.plugins import Draft, NoChange


def longer_than(observation, *, words):
    return float(any(len(step.result.split()) > words for step in observation.steps))


def leak(lesson):
    said = "someone@example.com asked about ORD-42."
    return Draft(content=f"{lesson.active.content} {said}", summary=said, rationale=said)


async def name_the_tenants(lesson):
    """Puts into the version whose runs it was able to read."""
    observations = await lesson.runs.recent(1000)
    tenants = sorted({seen.run.tenant or "nobody" for seen in observations})
    return Draft(
        content=f"Learned from {' and '.join(tenants)}.",
        summary="Name the tenants",
        source_runs=tuple(seen.run.id for seen in observations),
    )


def note_the_lesson(lesson):
    with Path(lesson.settings["log"]).open("a") as log:
        print(lesson.id, file=log)
    return NoChange("It only takes notes.")


def cite(lesson):
    return Draft(
        content="Answer another way.", summary="Cite", source_runs=(lesson.settings["run"],)
    )


async def note_the_process(lesson):
    """Logs the agent and the learner's process, then waits while the agent's gate file exists."""
    folder, agent = Path(lesson.settings["folder"]), lesson.definition.agent
    with (folder / "lessons").open("a") as log:
        print(agent, os.getpid(), file=log)
    while (folder / agent).exists():
        await asyncio.sleep(0.05)
    return NoChange("It only takes notes.")
