"""Checks a skill's structure, and replays its tests. Each message follows the skill's name."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from trimtab.schemas.skills import Binding, Recording, Skill
from trimtab.skills.interpreter import run
from trimtab.skills.risk import scope_of
from trimtab.skills.values import spell


class Replay(Struct, frozen=True):
    """How many of the recorded calls a skill made, and how it departed from the recording."""

    calls: int
    failure: str | None


def check(skill: Skill) -> list[str]:
    return list(check_structure(skill)) or list(check_tests(skill))


def check_structure(skill: Skill) -> Iterator[str]:
    for tool in scope_of(skill.steps):
        if tool not in skill.scope:
            yield f"calls {tool!r}, which is outside its scope."
    roots = {"input"}
    yield from _unbound(skill, "a precondition", (c.value for c in skill.preconditions), roots)
    for step in skill.steps:
        where = f"step {step.id!r}"
        if step.id in roots | {"item"}:
            yield f"has a {where}, whose id is taken. Rename it."
        if step.recovers and step.recovers not in roots - {"input"}:
            yield f"has a {where} that recovers {step.recovers!r}, which is no earlier step."
        controls = filter(None, [step.each, step.when.value if step.when else None])
        yield from _unbound(skill, where, controls, roots)
        item = {"item"} if step.each else set()
        yield from _unbound(skill, where, step.arguments.values(), roots | item)
        if step.rollback:
            undone = step.rollback.arguments.values()
            yield from _unbound(skill, f"the rollback of {where}", undone, {"arguments", "result"})
        roots.add(step.id)
    yield from _unbound(skill, "an output", (o.value for o in skill.outputs.values()), roots)


def check_tests(skill: Skill) -> Iterator[str]:
    if not skill.tests:
        yield "has no tests. Record at least one."
    for number, recording in enumerate(skill.tests, 1):
        if failure := replay(skill, recording).failure:
            yield f"fails test {number}: {failure}."


def replay(skill: Skill, recording: Recording) -> Replay:
    expected = deque(recording.calls)
    unexpected: list[str] = []

    def answer(tool: str, /, **arguments: Any) -> Any:
        if not expected or (expected[0].tool, expected[0].arguments) != (tool, arguments):
            unexpected.append(tool)
            raise LookupError("not recorded")
        call = expected.popleft()
        if call.failed:
            raise RuntimeError("the recorded failure")
        return call.result

    failure = run(skill, recording.inputs, {t: partial(answer, t) for t in skill.scope}).error
    if unexpected:
        failure = f"its call of {unexpected[0]!r} is not the recorded one"
    elif expected and not failure:
        failure = f"it never makes the recorded call of {expected[0].tool!r}"
    return Replay(len(recording.calls) - len(expected), failure)


def _unbound(
    skill: Skill, where: str, bindings: Iterable[Binding], roots: set[str]
) -> Iterator[str]:
    for binding in bindings:
        if binding[0] not in roots:
            known = ", ".join(sorted(roots))
            yield f"binds {spell(binding)!r} in {where}, where a binding starts at: {known}."
        elif binding[0] == "input" and len(binding) > 1 and binding[1] not in skill.inputs:
            yield f"binds {spell(binding)!r} in {where}, but has no such input."
