from datetime import UTC, datetime, timedelta

from trimtab.learner.metrics import drift_series
from trimtab.schemas.proposals import Drift

START = datetime(2026, 3, 2, tzinfo=UTC)


def test_many_drifting_versions_are_one_series_that_names_the_oldest():
    drifts = [
        Drift(
            id=str(n),
            agent="shop",
            verifier="solved",
            versions={"system": n, "queues": 2},
            before=0.9,
            after=0.4,
            onset=START,
            detected_at=START + timedelta(minutes=n),
        )
        for n in range(50, 0, -1)
    ]

    assert drift_series(drifts) == {("shop", "solved", "queues=2,system=1"): 1}
