from datetime import UTC, datetime

import pytest

from trimtab.promoter.records import Lineage
from trimtab.schemas.instances import InstanceReport, Loaded
from trimtab.scorer.queries.instances import with_states

NOW = datetime(2026, 3, 2, tzinfo=UTC)
LEDGER = Lineage(
    agent="shop", strategy="system", tenant="", kind="prompt", active=3, epoch=7, changed_at=NOW
)


@pytest.mark.parametrize(
    ("loaded", "state"),
    [
        ({"version": 3, "epoch": 7}, "current"),
        ({"version": 3, "epoch": 7, "unusable": 4}, "current"),
        ({"version": 0, "strategy": "not-applied-yet"}, "current"),
        ({"version": 0}, "behind"),
        ({"version": 3, "epoch": 6}, "behind"),
        ({"version": 5, "epoch": 9}, "behind"),
        ({"version": 2, "epoch": 7, "unusable": 3}, "incompatible"),
        ({"version": 1, "pinned": True}, "pinned"),
    ],
)
def test_a_process_is_judged_by_what_it_has_loaded(loaded, state):
    serving = (Loaded(**{"strategy": "system", **loaded}),)
    report = InstanceReport(agent="shop", instance="web", started_at=NOW, at=NOW, loaded=serving)

    assert [instance.state for instance in with_states([report], [LEDGER])] == [state]
