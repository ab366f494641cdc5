"""Puts the outcome of a lesson into words for an approver."""

from collections import Counter
from collections.abc import Sequence

from trimtab.learner.failures.grouper import group_id
from trimtab.learner.learners.analyst import drafter
from trimtab.learner.learners.analyst.material import Material
from trimtab.plugins import Draft, Lesson, NoChange
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.proposals import Finding

# Such a group's description quotes a run, and a proposal is kept for ever.
_ALIKE_IN_MEANING = "Runs that are alike in meaning."


def proposal(
    lesson: Lesson, material: Material, draft: drafter.Draft, screening: str, advice: Sequence[str]
) -> Draft:
    key = LineageKey.of(lesson.active)
    groups = (
        Finding(
            kind="failure group",
            text=_ALIKE_IN_MEANING if fault.kind == "meaning" else description,
            group=group_id(key, fault),
        )
        for fault, description in draft.groups.items()
    )
    others = (
        *draft.findings,
        *(("new variable", text) for text in dict.fromkeys(advice)),
        ("screening", screening),
    )
    failed = _count(len({run.run for g in material.groups for run in g.runs}), "failed run")
    return Draft(
        content=draft.content,
        summary=_summary(draft),
        rationale=f"It read {failed} in {_count(len(material.groups), 'group')}. {screening}",
        findings=(*groups, *(Finding(kind=kind, text=text) for kind, text in others)),
        confidence=draft.confidence,
        source_runs=tuple(run.run for run in material.runs),
    )


def no_change(setbacks: Sequence[str], advice: Sequence[str]) -> NoChange:
    suggestions = (f"It suggests a variable: {text}" for text in advice)
    return NoChange(" ".join(dict.fromkeys([*suggestions, *setbacks])))


def _summary(draft: drafter.Draft) -> str:
    made = Counter(kind for kind, _ in draft.findings)
    parts = [_count(made[kind], kind) for kind in ("note", "edit") if made[kind]]
    parts += ["worked examples"] if made["examples"] else []
    return f"{' and '.join(parts).capitalize()} for {_count(len(draft.groups), 'failure group')}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
