"""Runs one task's work within its limits."""

import asyncio
import functools
import logging
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from trimtab.executor.handlers import Handler
from trimtab.plugins.loader import ExitError, StuckError, call
from trimtab.schemas.definition import Execution
from trimtab.schemas.quantities import duration
from trimtab.schemas.tasks import EvaluationTask, Task
from trimtab.sdk import Agent, Run
from trimtab.sdk._agent import start_trial
from trimtab.sdk._context import current_run
from trimtab.service import metrics

log = logging.getLogger(__name__)

Start = Callable[[], Run | None]


class Runner:
    """Turns tasks into finished runs. Whatever the agent does, each run ends in time."""

    def __init__(self, agent: Agent, handler: Handler, limits: Execution) -> None:
        self._agent = agent
        self._handler = handler
        self._limits = limits

    def starts(self, task: Task | EvaluationTask) -> Iterator[Start]:
        """A way to start each of the task's runs. Versions are chosen when it is called."""
        if isinstance(task, EvaluationTask):
            for case in task.cases:
                yield functools.partial(start_trial, self._agent, task, case)
            return
        yield functools.partial(
            self._agent.run,
            id=task.id,
            input=task.input,
            context=task.variables,
            goal=task.goal,
            unit=task.unit,
            tenant=task.tenant,
            labels=task.labels,
            trigger="task",
            traceparent=task.traceparent,
        )

    async def run(self, start: Start, expires_at: datetime | None) -> None:
        """Do one run. If cancelled, it sends no final record, so that a redelivery's can win."""
        if expires_at and expires_at <= datetime.now(UTC):
            outcome = "expired"
        else:
            run = start()
            outcome = "succeeded" if run and await self._execute(run) else "failed"
        metrics.TASKS.labels(self._agent.name, outcome).inc()

    async def _execute(self, run: Run) -> bool:
        current_run.set(run)  # Each run has a task, and so a context, of its own.
        limit = asyncio.timeout(duration(self._limits.timeout).total_seconds())
        try:
            async with limit:
                output = await call(self._agent.name, self._handler, run)
        except StuckError as error:  # The task is not to blame, and will be redelivered.
            raise StuckError(f"{self._agent.name} cannot be run: {error}.") from None
        except Exception as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            raised = error.__cause__ if isinstance(error, ExitError) else error
            late = f"TimeoutError: the run passed its time limit of {self._limits.timeout}"
            run.finish(error=late if limit.expired() else raised)
            ids = {"agent": self._agent.name, "run_id": run.id}
            log.info("A run failed", exc_info=error, extra=ids)
            return False
        run.finish(output)
        return True
