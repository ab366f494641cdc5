"""Finds the skill for a task, and offers a skill to Claude."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from trimtab.schemas.skills import Skill
from trimtab.skills.values import words

Embed = Callable[[Sequence[str]], Iterable[Iterable[float]]]
"""Gives one vector for each text."""


class Matcher:
    """Matches against a fixed set of skills, which are embedded once, when first needed."""

    def __init__(
        self, skills: Iterable[Skill], embed: Embed | None = None, min_cosine: float = 0.6
    ) -> None:
        self._skills = tuple(skills)
        self._embed, self._min_cosine = embed, min_cosine
        self._vectors: list[list[float]] = []

    def find(self, task: str) -> Skill | None:
        if not task.strip() or not self._skills:
            return None
        for skill in self._skills:
            if task in (skill.name, skill.fingerprint):
                return skill
        return self._by_trigger(task) or self._by_meaning(task)

    def _by_trigger(self, task: str) -> Skill | None:
        """The skill with the longest trigger in the task. A tie is none: a wrong one may write."""
        said = _stems(task)
        lengths = [
            max((len(phrase) for phrase in map(_stems, skill.trigger) if phrase <= said), default=0)
            for skill in self._skills
        ]
        best = max(lengths)
        if best == 0 or lengths.count(best) > 1:
            return None
        return self._skills[lengths.index(best)]

    def _by_meaning(self, task: str) -> Skill | None:
        if self._embed is None:
            return None
        if not self._vectors:
            # Apart, since a mined description reads like code and would drown the name.
            texts = [t for s in self._skills for t in (s.name.replace("-", " "), s.description)]
            self._vectors = [_unit(vector) for vector in self._embed(texts)]
        (query,) = map(_unit, self._embed([task]))
        cosines = [sum(a * b for a, b in zip(query, v, strict=True)) for v in self._vectors]
        best = max(cosines)
        if best >= self._min_cosine:
            return self._skills[cosines.index(best) // 2]
        return None


def claude_tool(skill: Skill) -> dict[str, Any]:
    """The skill as an entry in `tools` of the Messages API."""
    properties: dict[str, dict[str, Any]] = {
        name: {} if kind == "any" else {"type": kind} for name, kind in skill.inputs.items()
    }
    for step in skill.steps:
        fields = [b[1] for b in step.arguments.values() if b[0] == "item" and len(b) > 1]
        match step.each:
            case ("input", str(name)) if fields and all(isinstance(f, str) for f in fields):
                properties[name]["items"] = {"type": "object", "required": fields}
    return {
        "name": skill.name,
        "description": skill.description,
        "input_schema": {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        },
    }


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s") for word in words(text)}


def _unit(vector: Iterable[float]) -> list[float]:
    values = [float(value) for value in vector]
    length = math.hypot(*values) or 1.0
    return [value / length for value in values]
