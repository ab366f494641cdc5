"""Scored runs of the prompt example, as a learner is given them."""

from datetime import UTC, datetime

from tests.support import triage
from trimtab import agentfile
from trimtab.plugins import Observation
from trimtab.schemas.runs import Feedback, ResolvedPrompt, Run, Served
from trimtab.schemas.scores import Result

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def definition(**keys):
    return agentfile.from_mapping({"agent": "triage", **triage.keys(), "improve": {}, **keys})


def observed(number, message, expected, output, *, steps=(), comment=None, version=1, **fields):
    run = Run(
        id=f"run-{number}",
        agent="triage",
        started_at=NOW,
        input=message,
        output=output,
        strategies={"system": Served(version=version)},
        prompts={"system": ResolvedPrompt(text="", variables={"shop": "a bicycle shop"})},
        **{"status": "succeeded", **fields},
    )
    feedback = Feedback(
        id="f",
        agent="triage",
        run_id=run.id,
        name="expected",
        at=NOW,
        value=expected,
        comment=comment,
    )
    return Observation(
        run=run,
        steps=tuple(steps),
        feedback=(feedback,),
        scores={"right": Result(verifier_version="1", value=float(output == expected))},
        expected=expected,
    )


def unlike(text, others):
    return [0.0] * len(others)
