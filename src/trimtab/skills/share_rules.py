"""When a skill may go to another agent."""

from typing import Literal

from msgspec import Struct

from trimtab.schemas.skills import Skill, Thresholds
from trimtab.skills.risk import RISKS, Tools, risk_of
from trimtab.skills.usage import Uses

_LATELY = 20


class Sharing(Struct, frozen=True):
    """Whether to share a skill, and why. An offer is a proposal under the receiver's own gate."""

    action: Literal["offer", "ask_origin", "withhold"]
    reason: str


def is_mature(uses: Uses, thresholds: Thresholds) -> bool:
    """Whether a skill is much used, and successful both overall and lately."""
    if uses.count < thresholds.mature_uses or not uses.recent:
        return False
    latest = uses.recent[-_LATELY:]
    lately = sum(latest) / len(latest)
    return min(uses.successes / uses.count, lately) >= thresholds.mature_success


def share(
    skill: Skill, uses: Uses, receiver: Tools, thresholds: Thresholds, *, acknowledged: bool = False
) -> Sharing:
    """Decide on sharing, by the higher of the skill's risk and that of the receiver's tools."""
    if missing := [name for name in skill.scope if name not in receiver]:
        return Sharing("withhold", f"The receiver lacks {', '.join(missing)}.")
    risk = max(skill.risk, risk_of(skill.steps, receiver), key=RISKS.index)
    if risk == "high":
        return Sharing("withhold", "A high-risk skill is never shared.")
    record = f"{uses.successes} of {uses.count} uses succeeded"
    if not is_mature(uses, thresholds):
        return Sharing("withhold", f"It is not mature: {record}.")
    if risk == "medium" and not acknowledged:
        return Sharing("ask_origin", "A medium-risk skill needs its own agent's acknowledgement.")
    return Sharing("offer", f"Its risk is {risk}, and {record}.")
