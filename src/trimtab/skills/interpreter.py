"""Runs a skill over an agent's tools.

The core is a generator that does no I/O: it yields each call and is sent the reply. `run`,
`run_async` and the replay of tests all drive that one core.
"""

import inspect
from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

from msgspec import Struct

from trimtab.schemas.skills import Action, Binding, Condition, Skill, Undo
from trimtab.skills.values import MAX_ITEMS, UnboundError, plain, resolve, same, spell, type_of


class Request(Struct, frozen=True, kw_only=True):
    step: str
    tool: str
    arguments: dict[str, Any]
    rollback: bool = False


class Outcome(Struct, frozen=True, kw_only=True):
    """How a skill's use ended. If `refused`, no tool was called; if `failed`, it was rolled back.

    `step` is the one that failed. `not_undone` says which rollback calls failed in turn.
    """

    status: Literal["succeeded", "refused", "failed"]
    outputs: dict[str, Any] = {}
    calls: int = 0
    error: str | None = None
    step: str | None = None
    not_undone: tuple[str, ...] = ()


Functions = Mapping[str, Callable[..., Any]]
Trace = Callable[[Request], AbstractContextManager[Callable[[Any], object]]]
"""Entered around each call, so it sees an exception, and gives a function that takes the result.

It must neither raise an exception of its own nor swallow the tool's.
"""


def _untraced(request: Request) -> AbstractContextManager[Callable[[Any], object]]:
    return nullcontext(lambda result: None)


def run(
    skill: Skill, inputs: Mapping[str, Any], functions: Functions, trace: Trace = _untraced
) -> Outcome:
    """Run a skill. A tool's failure never raises; an interrupt is re-raised after the rollback."""
    core = _Execution(skill, inputs).perform(functions)
    reply: Any = None
    while isinstance(request := _advance(core, reply), Request):
        try:
            with trace(request) as record:
                reply = functions[request.tool](**request.arguments)
                if inspect.iscoroutine(reply):
                    reply.close()
                    raise TypeError(f"{request.tool} is async, so the skill must be awaited")
                record(reply)
        except BaseException as error:
            reply = _Raised(error)
    return request


async def run_async(
    skill: Skill, inputs: Mapping[str, Any], functions: Functions, trace: Trace = _untraced
) -> Outcome:
    """As `run`, with sync or async tools. A cancellation is raised again after the rollback."""
    core = _Execution(skill, inputs).perform(functions)
    reply: Any = None
    while isinstance(request := _advance(core, reply), Request):
        try:
            with trace(request) as record:
                reply = functions[request.tool](**request.arguments)
                if inspect.isawaitable(reply):
                    reply = await reply
                record(reply)
        except BaseException as error:
            reply = _Raised(error)
    return request


class _Raised(Struct):
    error: BaseException


class _ToolError(Exception):
    pass


class _StepError(Exception):
    pass


def _advance(core: Generator[Request, Any, Outcome], reply: Any) -> Request | Outcome:
    try:
        return core.send(reply)
    except StopIteration as stop:
        outcome: Outcome = stop.value
        return outcome


class _Execution:
    def __init__(self, skill: Skill, inputs: Mapping[str, Any]) -> None:
        self._skill = skill
        self._values: dict[str, Any] = {"input": plain(dict(inputs))}
        self._failed: dict[str, str] = {}
        self._undo: list[tuple[str, Undo, dict[str, Any]]] = []
        self._interrupt: BaseException | None = None
        self._calls = 0

    def perform(self, available: Collection[str]) -> Generator[Request, Any, Outcome]:
        if refusal := self._refusal(available):
            return Outcome(status="refused", error=refusal)
        try:
            for step in self._skill.steps:
                yield from self._step(step)
            if self._failed.keys() - self._recovered():
                raise _StepError("; ".join(self._failed.values()))
            return Outcome(status="succeeded", outputs=self._outputs(), calls=self._calls)
        except (_ToolError, _StepError, UnboundError) as error:
            not_undone = yield from self._roll_back()
            if self._interrupt:
                raise self._interrupt from None
            return Outcome(
                status="failed",
                calls=self._calls,
                error=str(error),
                step=step.id,
                not_undone=not_undone,
            )

    def _refusal(self, available: Collection[str]) -> str | None:
        inputs = self._values["input"]
        for tool in self._skill.scope:
            if tool not in available:
                return f"the tool {tool!r} is not registered"
        for name, expected in self._skill.inputs.items():
            if name not in inputs:
                return f"the input {name!r} is missing"
            if expected not in ("any", type_of(inputs[name])):
                return f"the input {name!r} must be of type {expected}"
        for name in inputs:
            if name not in self._skill.inputs:
                return f"there is no input {name!r}"
        for condition in self._skill.preconditions:
            if not self._holds(condition):
                return f"the precondition on {spell(condition.value)} does not hold"
        return None

    def _holds(self, condition: Condition) -> bool:
        try:
            value = resolve(condition.value, self._values)
        except UnboundError:
            return False
        if condition.equals is None:
            return value not in (None, "", [], {})
        return same(value, condition.equals)

    def _step(self, step: Action) -> Generator[Request, Any, None]:
        if step.recovers and step.recovers not in self._failed:
            return
        if step.when and not self._holds(step.when):
            return
        # Every call's arguments are bound first, so that a bad item stops a loop before it starts.
        planned = [_bind(step.arguments, self._values | {"item": i}) for i in self._items(step)]
        results = []
        try:
            for arguments in planned:
                result = yield from self._call(
                    Request(step=step.id, tool=step.tool, arguments=arguments)
                )
                results.append(result)
                if step.rollback:
                    done = {"arguments": arguments, "result": result}
                    self._undo.append((step.id, step.rollback, done))
        except _ToolError as error:
            if self._interrupt or all(other.recovers != step.id for other in self._skill.steps):
                raise
            self._failed[step.id] = str(error)
        else:
            self._values[step.id] = results if step.each else results[0]

    def _items(self, step: Action) -> list[Any]:
        if step.each is None:
            return [None]
        items = resolve(step.each, self._values)
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            raise _StepError(f"{spell(step.each)} is not a list of at most {MAX_ITEMS} items")
        return items

    def _call(self, request: Request) -> Generator[Request, Any, Any]:
        self._calls += 1
        reply = yield request
        if not isinstance(reply, _Raised):
            return plain(reply)
        if not isinstance(reply.error, Exception):
            self._interrupt = reply.error
        raise _ToolError(f"{request.tool} raised {type(reply.error).__name__}: {reply.error}")

    def _recovered(self) -> set[str | None]:
        return {step.recovers for step in self._skill.steps if step.id in self._values}

    def _outputs(self) -> dict[str, Any]:
        outputs = {}
        for name, output in self._skill.outputs.items():
            ran = output.value[0] in self._values
            outputs[name] = value = resolve(output.value, self._values) if ran else None
            if value is not None and output.type not in ("any", type_of(value)):
                raise _StepError(f"the output {name!r} is not of type {output.type}")
        return outputs

    def _roll_back(self) -> Generator[Request, Any, tuple[str, ...]]:
        """Undoes the latest call first. One that cannot be undone does not stop the rest."""
        not_undone = []
        for step, undo, done in reversed(self._undo):
            try:
                arguments = _bind(undo.arguments, done)
                yield from self._call(
                    Request(step=step, tool=undo.tool, arguments=arguments, rollback=True)
                )
            except (_ToolError, UnboundError) as error:
                not_undone.append(f"{step}: {error}")
        return tuple(not_undone)


def _bind(bindings: Mapping[str, Binding], values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: resolve(binding, values) for name, binding in bindings.items()}
