"""When a person must look at a skill before it serves, whatever the approval mode."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from trimtab.schemas.evidence import Flag
from trimtab.schemas.quantities import duration
from trimtab.schemas.skills import Skill, Thresholds
from trimtab.skills.risk import Tools, systems_of

ESCALATION = "escalation"
"""How the code of each of these flags starts."""


def escalations(
    skill: Skill,
    tools: Tools,
    thresholds: Thresholds,
    *,
    created: Iterable[datetime],
    now: datetime,
) -> Iterator[Flag]:
    """The flags that require approval. `created` is when each skill of the agent was proposed."""
    if skill.risk == "high":
        yield _flag("high_risk", "The skill may write, and cannot roll that back.")
    if len(systems := systems_of(skill, tools)) > 1:
        yield _flag("several_systems", f"The skill spans {', '.join(systems)}.")
    window = thresholds.burst_window
    if (new := sum(now - at < duration(window) for at in created)) > thresholds.burst:
        yield _flag("burst", f"The agent has {new} new skills in {window}.")


def _flag(cause: str, message: str) -> Flag:
    return Flag(code=f"{ESCALATION}_{cause}", message=message)
