"""The skills that an agent has, has had, or has been offered."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from trimtab.schemas.skills import Skill
from trimtab.skills.usage import Uses, composite

SkillStatus = Literal["active", "proposed", "archived", "declined"]


class AgentSkill(Struct, frozen=True, kw_only=True):
    """One skill with one agent.

    `version` is the active one, which has served `since` then. If it is empty, the skill is not
    `serving`, and `skill` is the latest that was proposed. `acknowledged` names the agents to
    which this version may be offered.
    """

    skill: Skill
    version: int
    serving: bool
    since: datetime
    open_proposal: str | None = None
    uses: Uses = Uses()
    acknowledged: tuple[str, ...] = ()

    @property
    def status(self) -> SkillStatus:
        if self.serving:
            return "active"
        if self.open_proposal:
            return "proposed"
        return "archived" if self.archived else "declined"

    @property
    def composite(self) -> float | None:
        """Its rank, in the light of its uses. A skill that was never scored has none."""
        return round(composite(self.skill.prior, self.uses), 2) if self.skill.prior else None

    @property
    def archived(self) -> bool:
        """Version 1 is empty too, but is active only before approval or after a rollback."""
        return not self.serving and self.version > 1
