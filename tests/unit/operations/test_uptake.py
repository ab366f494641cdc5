from datetime import timedelta

import pytest
from msgspec import structs

from tests.support.promoter import START
from trimtab.operations.reports.uptake import uptake
from trimtab.promoter.records import Lineage
from trimtab.schemas.instances import InstanceReport, Loaded

SHARED = Lineage(
    agent="a", strategy="system", tenant="", kind="prompt", active=1, epoch=5, changed_at=START
)
FOLLOWER = structs.replace(SHARED, tenant="acme", active=3, base=3, epoch=9)


def of(lineage, *loaded):
    versions = tuple(Loaded(**{"strategy": "system", **each}) for each in loaded)
    report = InstanceReport(agent="a", instance="web", started_at=START, at=START, loaded=versions)
    return uptake(report, lineage, SHARED, START + timedelta(seconds=12))


@pytest.mark.parametrize(
    ("loaded", "state", "reason"),
    [
        ({"version": 1, "epoch": 5}, "current", ""),
        ({"version": 2, "epoch": 4}, "behind", "12 s ago, was of version 2"),
        ({"version": 1, "pinned": True}, "pinned", ""),
        ({"version": 2, "pinned": True}, "pinned", "TRIMTAB_PIN pins it to version 2"),
        ({"version": 0, "unusable": 1}, "incompatible", "serves its agent file's content"),
    ],
)
def test_a_process_has_the_restored_version_or_a_reason_why_not(loaded, state, reason):
    found = of(SHARED, loaded)
    assert (found.state, found.restored) == (state, not reason)
    assert reason in found.reason


def test_a_process_without_the_strategy_is_not_listed():
    assert of(SHARED, {"strategy": "other", "version": 1}) is None


def test_a_tenant_that_follows_again_is_restored_once_its_own_version_is_dropped():
    shared, own = {"version": 1, "epoch": 5}, {"tenant": "acme", "version": 2, "epoch": 5}
    assert not of(FOLLOWER, shared, own).restored
    assert of(FOLLOWER, shared).restored
