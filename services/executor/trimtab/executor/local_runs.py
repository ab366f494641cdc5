"""Runs cases through an entry point in this process, as an executor would. Publishes nothing."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

from trimtab.executor.handlers import open_entrypoint
from trimtab.executor.runner import Runner, Start
from trimtab.schemas.cases import Case, CaseResult
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import Arm
from trimtab.schemas.runs import Run
from trimtab.schemas.tasks import EvaluationTask, Question
from trimtab.schemas.versions import Version
from trimtab.settings import Settings
from trimtab.testing import Recorder


async def run_locally(
    definition: Definition,
    entrypoint: str,
    versions: dict[Arm, Version],
    active: Sequence[Version],
    cases: Sequence[Case],
) -> list[CaseResult]:
    """Run each case on each of `versions`, with the other strategies as in `active`."""
    settings = Settings(imports=(entrypoint,), import_path=(".",))
    slots = asyncio.Semaphore(definition.execution.concurrency)
    with open_entrypoint(entrypoint, definition, settings) as (agent, handler):
        runner = Runner(agent, handler, definition.execution)

        async def run(start: Start) -> None:
            async with slots:
                await runner.run(start, None)

        with Recorder(agent) as recorder:
            for version in active:
                if agent.definition.declares(version.strategy):
                    recorder.activate(version.strategy, version.content, tenant=version.tenant)
            # The arms take turns to go first, so that neither always finds the caches warm.
            tasks = (
                _task(arm, versions[arm], case)
                for number, case in enumerate(cases)
                for arm in sorted(versions, reverse=number % 2 == 1)
            )
            await asyncio.gather(*(run(start) for task in tasks for start in runner.starts(task)))
    results = (_result(run, versions) for run in recorder.runs if run.trial)
    return list({(result.case, result.hash): result for result in results}.values())


def _task(arm: Arm, version: Version, case: Case) -> EvaluationTask:
    return EvaluationTask(
        id=case.id,
        agent=version.agent,
        evaluation="rehearsal",
        arm=arm,
        strategy=version.strategy,
        tenant=version.tenant,
        content=version.served(),
        cases=(Question(id=case.id, input=case.input, variables=case.variables),),
        expires_at=datetime.max.replace(tzinfo=UTC),
    )


def _result(run: Run, versions: dict[Arm, Version]) -> CaseResult:
    assert run.trial
    assert run.ended_at
    return CaseResult(
        case=run.trial.case,
        hash=versions[run.trial.arm].hash,
        output=run.output,
        error=run.error,
        seconds=(run.ended_at - run.started_at).total_seconds(),
        usage=run.usage,
    )
