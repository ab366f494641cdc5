"""Which running processes serve a strategy's active version, by their own reports."""

import contextlib
from datetime import UTC, datetime

from trimtab.errors import PendingError
from trimtab.operations.local import LocalOperations
from trimtab.operations.reports.views import Uptake
from trimtab.operations.sender import poll
from trimtab.promoter.queries import agents
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import Lineage
from trimtab.schemas.fields import SHARED
from trimtab.schemas.instances import InstanceReport
from trimtab.scorer.queries import instances


async def await_reports(
    local: LocalOperations, key: LineageKey, seconds: float
) -> tuple[Uptake, ...]:
    """Each process's uptake, once none is behind or the time is up."""
    found: list[Uptake] = []

    async def all_reported() -> bool:
        now = datetime.now(UTC)
        async with local.ledger() as connection:
            lineage = await agents.lineage(connection, key)
            shared = await agents.lineage(connection, key._replace(tenant=SHARED))
            reports = await instances.reporting(connection, key.agent, now, local.grant.scope)
        assert lineage
        assert shared
        found[:] = filter(None, (uptake(report, lineage, shared, now) for report in reports))
        return all(each.state != "behind" for each in found)

    with contextlib.suppress(PendingError):
        await poll(all_reported, seconds, "")
    return tuple(found)


def uptake(
    report: InstanceReport, lineage: Lineage, shared: Lineage, now: datetime
) -> Uptake | None:
    """Whether the process serves the lineage's active version; None if it lacks the strategy."""
    by_tenant = {each.tenant: each for each in report.loaded if each.strategy == lineage.strategy}
    loaded = by_tenant.get(lineage.tenant) or by_tenant.get(SHARED)
    if loaded is None:
        return None
    wanted = shared if lineage.follows else lineage
    of_wanted = loaded.tenant == wanted.tenant
    serves = f"version {loaded.version}" if loaded.version else "its agent file's content"
    state: instances.State
    if loaded.pinned:
        state, why = "pinned", f"TRIMTAB_PIN pins it to {serves}."
        restored = of_wanted and loaded.version == wanted.active
    elif of_wanted and loaded.unusable == wanted.active:
        state, restored = "incompatible", False
        why = f"Its code declares the strategy otherwise, so it serves {serves}."
    else:
        state = "current" if of_wanted and loaded.epoch == wanted.epoch else "behind"
        restored, age = state == "current", max(0, (now - report.at).total_seconds())
        why = (
            f"Its last report, {age:.0f} s ago, was of {serves}. "
            "It has stopped, or has not read the change from Kafka yet."
        )
    return Uptake(
        instance=report.instance, state=state, restored=restored, reason="" if restored else why
    )
