"""A skill's risk, from the effects that its tools declare."""

from collections.abc import Mapping, Sequence
from typing import get_args

from trimtab.schemas.skills import Action, Risk, Skill, Tool

Tools = Mapping[str, Tool]

RISKS: tuple[Risk, ...] = get_args(Risk)
"""From lowest to highest."""


def scope_of(steps: Sequence[Action]) -> tuple[str, ...]:
    undoing = [step.rollback.tool for step in steps if step.rollback]
    return tuple(dict.fromkeys([*(step.tool for step in steps), *undoing]))


def releases(steps: Sequence[Action]) -> bool:
    """Whether the last step gives back what the first took."""
    undo = steps[0].rollback
    return len(steps) > 1 and undo is not None and undo.tool == steps[-1].tool


def risk_of(steps: Sequence[Action], tools: Tools) -> Risk:
    """Low if it only reads, medium if every write has a rollback, and otherwise high."""
    if all(name in tools and tools[name].effect == "read" for name in scope_of(steps)):
        return "low"
    for step in steps[:-1] if releases(steps) else steps:
        if not step.rollback and (step.tool not in tools or tools[step.tool].effect != "read"):
            return "high"
    return "medium"


def systems_of(skill: Skill, tools: Tools) -> list[str]:
    return sorted({tools[name].system for name in skill.scope if name in tools} - {""})


def check_scope(skill: Skill, tools: Tools) -> list[str]:
    """Why an agent with these tools may not use the skill. Each message follows its name."""
    if missing := [name for name in skill.scope if name not in tools]:
        return [f"needs the tool {name!r}, which is not registered." for name in missing]
    actual = risk_of(skill.steps, tools)
    if RISKS.index(actual) > RISKS.index(skill.risk):
        return [
            f"claims {skill.risk} risk, but the effects that its tools declare make it {actual}."
        ]
    return []
