"""Chooses the decisions to notify, and words each notification. No I/O."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from trimtab.console import links
from trimtab.operations.reports.reviews import escalations
from trimtab.schemas.decisions import Decision, DecisionKind
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.schemas.runs import version_key

NotificationType = Literal["waiting", "promotion", "rollback", "drift", "escalation"]

NOTIFIED: dict[DecisionKind, NotificationType] = {
    "held": "waiting",
    "canary_ended": "waiting",
    "share_requested": "waiting",
    "activated": "promotion",
    "rolled_back": "rollback",
    "drift_started": "drift",
    "escalated": "escalation",
}
_TITLES: dict[NotificationType, str] = {
    "waiting": "{subject} v{version} waits for a person",
    "promotion": "{subject} now serves v{version}",
    "rollback": "{subject} was rolled back to v{version}",
    "drift": "{subject} is drifting",
    "escalation": "Escalation: {subject} v{version} needs a person",
}


class Notification(Struct, frozen=True, kw_only=True):
    """The body of a webhook."""

    type: NotificationType
    timestamp: datetime
    title: str
    text: str
    url: str
    decision: Decision


def notification(
    decision: Decision, proposal: Proposal | None, console: str
) -> Notification | None:
    """The notification of a decision, if it gets one. `proposal` is its current state."""
    news = NOTIFIED.get(decision.kind)
    if news == "waiting" and proposal:
        if proposal.phase is not Phase.WAITING:  # It waits for cases, or has been decided already.
            return None
        news = "escalation" if escalations(proposal) else news
    if news is None:
        return None
    strategy = decision.strategy and version_key(decision.strategy, decision.tenant)
    subject = "/".join(filter(None, [decision.agent, strategy]))
    return Notification(
        type=news,
        timestamp=decision.at,
        title=_TITLES[news].format(subject=subject, version=decision.version),
        text=f"{proposal.summary}\n{decision.reason}" if proposal else decision.reason,
        url=console + links.about(decision),
        decision=decision,
    )
