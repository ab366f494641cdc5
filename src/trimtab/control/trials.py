"""Has executors run something now, and waits for the runs."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from trimtab.control import lookup, reports
from trimtab.control.desk import Desk
from trimtab.control.errors import ControlError
from trimtab.control.sending import poll
from trimtab.control.views import RunView
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import Arm
from trimtab.schemas.proposals import Proposal
from trimtab.schemas.tasks import EvaluationTask, Question, trial_run_id
from trimtab.store import runs
from trimtab.store.agents import LineageKey

_PATIENCE = timedelta(minutes=10)


class SideBySide(Struct, frozen=True):
    parent: RunView
    candidate: RunView


def require_executor(definition: Definition) -> None:
    if not definition.executable:
        raise ControlError(
            f"{definition.agent} has no `entrypoint` or `model.prompt` for an executor."
        )


async def side_by_side(
    desk: Desk, proposal: Proposal, given: Any, variables: dict[str, Any]
) -> SideBySide:
    """As an evaluation of one case that the promoter does not know, so that it decides nothing."""
    require_executor((await desk.agent(proposal.agent)).definition)
    key, trial = LineageKey.of(proposal), f"try-{desk.new_id()}"
    question = Question(id="typed", input=given, variables=variables)
    arms: dict[Arm, int] = {"control": proposal.parent, "candidate": proposal.version}
    async with desk.ledger() as connection:
        versions = {arm: await lookup.version(connection, key, n) for arm, n in arms.items()}
    if versions["candidate"].content is None:
        raise ControlError("The guards refused this content, so it was not stored.")
    tasks = [
        EvaluationTask(
            id=f"{trial}/{arm}",
            **key._asdict(),
            evaluation=trial,
            arm=arm,
            content=version.served(),
            cases=(question,),
            expires_at=datetime.now(UTC) + _PATIENCE,
        )
        for arm, version in versions.items()
    ]
    ids = [trial_run_id(trial, arm, question.id) for arm in arms]
    await (await desk.sender()).publish(*tasks)
    return SideBySide(*await finished(desk, key.agent, ids, "The trial"))


async def finished(desk: Desk, agent: str, ids: Sequence[str], what: str) -> list[RunView]:
    """These runs, in this order, once all have ended."""

    async def all_ended() -> list[RunView]:
        async with desk.ledger() as connection:
            found = await runs.fetch(connection, [runs.RunKey(id_, agent) for id_ in ids])
            ended = {
                run.id: run
                for run in found
                if run.status != "running" and desk.grant.scope.has(run)
            }
            if len(ended) < len(ids):
                return []
            return await reports.run_views(connection, [ended[id_] for id_ in ids], steps=True)

    return await poll(
        all_ended,
        desk.timeout,
        f"{what} is queued, and has not finished in {desk.timeout:g} s. Is an executor allowed "
        "to run this agent? Start one with `trimtab up --agent FILE`, or read its log.",
    )
