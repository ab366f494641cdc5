"""Runs, and one run."""

from aiohttp import web

from trimtab.console import failures
from trimtab.console.links import link
from trimtab.console.pages.forms import json_or_text
from trimtab.console.pages.visit import Context, Page, Visit, see_other
from trimtab.errors import NotFoundError, OperationError
from trimtab.ledger.pagination import Page as Found
from trimtab.operations.catalog import agents, runs
from trimtab.operations.reports.views import Answer

_FILTERS = "agent", "tenant", "status", "evaluations", "version", "min_score", "max_score", "cursor"
_ROWS = 30


async def _show_all(visit: Visit) -> Context:
    known = await visit.call(agents.list_agent_names)
    filters, definition = visit.asked(*_FILTERS), None
    if "agent" not in filters and len(known) == 1:
        filters["agent"] = known[0]
    if filters.get("agent") in known:
        definition = await visit.call(agents.show_definition, agent=filters["agent"])
    # A menu always has a choice. It counts only beside a value.
    if "version" in filters:
        filters |= visit.asked("strategy")
    if filters.keys() & {"min_score", "max_score"}:
        filters |= visit.asked("verifier")
    context: Context = {"agents": known, "definition": definition, "filters": filters}
    try:
        return context | {"runs": await visit.call(runs.list_runs, **filters, limit=_ROWS)}
    except OperationError as error:
        return context | {"runs": Found([]), "problem": failures.explain(error)}


async def _show(visit: Visit) -> Context:
    which = visit.place | visit.asked("agent")
    run = await visit.call(runs.show_run, **which)
    try:
        case = await visit.call(runs.show_case, **which)
    except NotFoundError:  # Runs are stored before their agent is applied.
        case = None
    return {"run": run, "case": case}


async def _feedback(visit: Visit) -> web.Response:
    run = await visit.call(runs.show_run, **visit.place, **visit.asked("agent"))
    if not visit.form.keys() >= {"name", "value"}:
        raise OperationError("Feedback needs a name and a value.")
    await visit.call(
        runs.give_feedback,
        run=run.id,
        agent=run.agent,
        value=json_or_text(visit.form["value"]),
        author=visit.local.grant.name,
        **visit.typed("name", "comment"),
    )
    return see_other(link("runs", run.id, agent=run.agent, sent="feedback"))


async def _keep(visit: Visit) -> Answer:
    expected = json_or_text(visit.form.get("expected"))
    return await visit.call(runs.keep_run, **visit.place, **visit.asked("agent"), expected=expected)


RUNS = Page("/runs", "runs.html", _show_all)
RUN = Page("/runs/{run}", "run.html", _show, {"feedback": _feedback, "keep": _keep})
