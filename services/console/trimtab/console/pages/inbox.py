"""What waits for a person, across agents."""

from trimtab.console.pages.visit import Context, Page, Visit
from trimtab.operations.catalog import agents, audit, proposals, skills
from trimtab.operations.reports.views import Answer


async def _show(visit: Visit) -> Context:
    names = await visit.call(agents.list_agent_names)
    return {"inbox": await visit.call(proposals.show_inbox), "has_agents": bool(names)}


async def _accept_drift(visit: Visit) -> Answer:
    return await visit.call(audit.accept_drift, **visit.typed("drift"))


async def _acknowledge(visit: Visit) -> Answer:
    return await visit.call(skills.acknowledge, **visit.typed("agent", "skill", "receiver"))


INBOX = Page("/", "inbox.html", _show, {"accept_drift": _accept_drift, "acknowledge": _acknowledge})
