"""The audit log as CSV."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any

from aiohttp import web

from trimtab.content.visible import visible
from trimtab.operations.catalog import audit
from trimtab.operations.operation import PAGE_SIZE, Client
from trimtab.schemas.decisions import Decision

_FACTS = "kind", "agent", "strategy", "tenant", "version", "previous", "proposal"
_COLUMNS = "at", *_FACTS, "actor", "role", "verified", "reason", "override", "id", "cause"
# The full-width forms start a formula in some locales.
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


async def decisions(client: Client, filters: dict[str, Any]) -> web.Response:
    """Stream the decisions as CSV.

    The first page is read before the response starts, so that an error can still be one.
    """
    filters = filters | {"limit": PAGE_SIZE}
    first = await client.call(audit.list_decisions, **filters)

    async def chunks() -> AsyncIterator[bytes]:
        page = first
        yield table([_COLUMNS, *map(_row, page.items)]).encode("utf-8-sig")  # Excel needs the mark.
        while page.next:
            filters["cursor"] = page.next
            page = await client.call(audit.list_decisions, **filters)
            yield table(map(_row, page.items)).encode()

    headers = {"content-disposition": 'attachment; filename="decisions.csv"'}
    return web.Response(body=chunks(), content_type="text/csv", charset="utf-8", headers=headers)


def table(rows: Iterable[Sequence[object]]) -> str:
    """Rows as CSV. Every cell is quoted, and none can run as a spreadsheet's formula."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    text = "" if value is None else visible(str(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text


def _row(decision: Decision) -> Sequence[object]:
    actor, facts = decision.actor, (getattr(decision, name) for name in _FACTS)
    who = actor.name, actor.role, "yes" if actor.verified else "no"
    why = decision.reason, decision.override
    return decision.at.isoformat(), *facts, *who, *why, decision.id, decision.cause
