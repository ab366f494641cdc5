"""Rules that refine, merge and archive skills. Each only suggests: a result is a proposal."""

from collections.abc import Mapping
from datetime import datetime
from difflib import SequenceMatcher
from typing import TypeVar

from msgspec.structs import replace

from trimtab.schemas.hashing import digest
from trimtab.schemas.quantities import duration
from trimtab.schemas.skills import Action, Binding, Condition, Lineage, Recording, Skill, Thresholds
from trimtab.skills.generation import describe
from trimtab.skills.inventory import AgentSkill
from trimtab.skills.pattern_builder import unique
from trimtab.skills.patterns import slug
from trimtab.skills.risk import Tools, releases, risk_of, scope_of
from trimtab.skills.usage import Uses
from trimtab.skills.validation import check, replay

_T = TypeVar("_T")


def is_failing(uses: Uses, thresholds: Thresholds) -> bool:
    """Whether too few of the latest uses succeeded. A long good record cannot hide a fall."""
    enough = uses.count >= thresholds.min_uses
    return enough and sum(uses.recent) / len(uses.recent) < thresholds.min_success


def is_unused(held: AgentSkill, now: datetime, thresholds: Thresholds) -> bool:
    """Whether the skill has gone unused for long enough to be archived."""
    return now - max(held.since, held.uses.last_at or held.since) >= duration(
        thresholds.archive_after
    )


def refine(skill: Skill, uses: Uses, tools: Tools, thresholds: Thresholds) -> Skill | None:
    """A failing skill cut short before the step that fails most, which the agent takes back.

    None if it is not failing, if no more than one call would be left, or if the cut would leave
    a resource held.
    """
    if not is_failing(uses, thresholds) or releases(skill.steps):
        return None
    failures = [uses.failures.get(step.id, 0) for step in skill.steps]
    steps = skill.steps[: failures.index(max(failures))]
    if len(steps) < 2:
        return None
    ids = {step.id for step in steps}
    refined = _with_steps(skill, steps, tools)
    refined = replace(
        refined,
        outputs={name: out for name, out in skill.outputs.items() if out.value[0] in ids},
        lineage=Lineage(origin="refined", agent=skill.lineage.agent, parents=(skill.fingerprint,)),
    )
    tests = (replace(test, calls=test.calls[: replay(refined, test).calls]) for test in skill.tests)
    refined = replace(refined, tests=tuple(tests))
    return None if check(refined) else refined


def are_near_duplicates(one: Skill, other: Skill, thresholds: Thresholds) -> bool:
    """Whether they call much the same tools in the same order, under the same conditions."""
    first, second = (
        [(step.tool, bool(step.each), bool(step.recovers), step.when) for step in skill.steps]
        for skill in (one, other)
    )
    return SequenceMatcher(None, first, second).ratio() >= thresholds.similarity


def absorb(kept: Skill, duplicate: Skill) -> Skill:
    """The next version of `kept`, which also answers to the duplicate's triggers."""
    return replace(
        kept,
        trigger=tuple(dict.fromkeys(kept.trigger + duplicate.trigger)),
        lineage=_merged(kept, duplicate),
    )


def are_used_together(both: int, either: int, thresholds: Thresholds) -> bool:
    """Whether to chain two skills: `both` runs used one and then the other, `either` used any."""
    return both >= thresholds.min_uses and both / either >= thresholds.together


def chain(first: Skill, second: Skill, tools: Tools) -> Skill | None:
    """One new skill that does both. None if that fails its checks, or if either holds a resource.

    The second keeps inputs of its own, since a shared name does not prove a shared value.
    """
    if releases(first.steps) or releases(second.steps):
        return None
    inputs = _fresh(list(second.inputs), list(first.inputs))
    ids = _fresh([step.id for step in second.steps], [step.id for step in first.steps])
    outputs = _fresh(list(second.outputs), list(first.outputs))

    def move(binding: Binding) -> Binding:
        root, *path = binding
        if root == "input" and path:
            return root, inputs[str(path[0])], *path[1:]
        return ids.get(str(root), root), *path

    def moved(condition: Condition) -> Condition:
        return replace(condition, value=move(condition.value))

    steps = first.steps + tuple(
        replace(
            step,
            id=ids[step.id],
            arguments={name: move(binding) for name, binding in step.arguments.items()},
            each=step.each and move(step.each),
            when=step.when and moved(step.when),
            recovers=step.recovers and ids[step.recovers],
        )
        for step in second.steps
    )
    chained = replace(
        _with_steps(first, steps, tools),
        name=f"{slug(first.name, 26)}-and-{slug(second.name, 26)}",
        fingerprint=digest([first.fingerprint, second.fingerprint]),
        pattern="repetition",
        trigger=tuple(f"{one} {other}" for one in first.trigger for other in second.trigger),
        inputs=first.inputs | _renamed(second.inputs, inputs),
        outputs=first.outputs
        | {outputs[name]: replace(o, value=move(o.value)) for name, o in second.outputs.items()},
        preconditions=first.preconditions + tuple(map(moved, second.preconditions)),
        tests=tuple(
            Recording(inputs=a.inputs | _renamed(b.inputs, inputs), calls=a.calls + b.calls)
            for a, b in zip(first.tests, second.tests, strict=False)
        ),
        lineage=_merged(first, second),
    )
    return None if check(chained) else chained


def _with_steps(skill: Skill, steps: tuple[Action, ...], tools: Tools) -> Skill:
    return replace(
        skill,
        steps=steps,
        description=describe(steps),
        scope=scope_of(steps),
        risk=risk_of(steps, tools),
    )


def _merged(first: Skill, second: Skill) -> Lineage:
    parents = first.fingerprint, second.fingerprint
    return Lineage(origin="merged", agent=first.lineage.agent, parents=parents)


def _fresh(names: list[str], taken: list[str]) -> dict[str, str]:
    renamed: dict[str, str] = {}
    for name in names:
        renamed[name] = unique(name, [*taken, *renamed.values()])
    return renamed


def _renamed(values: Mapping[str, _T], names: Mapping[str, str]) -> dict[str, _T]:
    return {names[name]: value for name, value in values.items()}
