"""Tables that the learner writes."""

from typing import Any

from sqlalchemy import BigInteger, Column, Double, Integer, Table, Text, func

from trimtab.evidence.drift import Detector
from trimtab.schemas.failures import FailureGroup
from trimtab.schemas.proposals import Drift
from trimtab.store.columns import ComparableDocument, Document, Key, Timestamp
from trimtab.store.tables.base import (
    erasures_table,
    horizons_table,
    inbox_table,
    metadata,
    model_tables,
    outbox_table,
)

inbox = inbox_table("learner")
outbox = outbox_table("learner")
models = model_tables("learner")
horizons = horizons_table("learner")
erasures = erasures_table("learner")

SERIES = ("agent", "verifier", "verifier_version", "tenant", "lineup")
"""What scores must share to be pooled. `lineup` is a digest of the versions that served them."""


def _series() -> list[Column[Any]]:
    return [
        *(Column(name, Key, primary_key=True) for name in SERIES),
        Column("versions", ComparableDocument(dict[str, int]), nullable=False),
    ]


# Sums, so that batches from any partition merge in any order.
windows = Table(
    "windows",
    metadata,
    *_series(),
    Column("start", Timestamp, primary_key=True),
    Column("scores", BigInteger, nullable=False),
    Column("errors", BigInteger, nullable=False),
    Column("total", Double, nullable=False),
    Column("squares", Double, nullable=False),
)

# One row a series. Its drift detector has read the windows up to `read_through`.
series = Table(
    "series",
    metadata,
    *_series(),
    Column("scores", BigInteger, nullable=False),
    Column("latest", Timestamp, nullable=False),
    Column("read_through", Timestamp),
    Column("detector", Document(Detector)),
    Column("drift", Document(Drift)),
)

schedules = Table(
    "schedules",
    metadata,
    Column("agent", Key, primary_key=True),
    Column("strategy", Key, primary_key=True),
    Column("tenant", Key, primary_key=True),
    # When the learner was last called, how many runs were scored by then, and what came of it.
    Column("last_at", Timestamp, nullable=False),
    Column("last_scored", BigInteger, nullable=False, server_default="0"),
    Column("last_outcome", Text),
    Column("last_proposal", Key),
    # Drift and people ask for a lesson by raising `requests` above `answered`.
    Column("requests", Integer, nullable=False, server_default="0"),
    Column("answered", Integer, nullable=False, server_default="0"),
    Column("leased_until", Timestamp),
)

# Runs that a learner has been given. They can no longer become cases.
read_runs = Table(
    "read_runs",
    metadata,
    Column("agent", Key, primary_key=True),
    Column("run_id", Key, primary_key=True),
    Column("at", Timestamp, nullable=False, server_default=func.now(), index=True),
)

failure_groups = Table(
    "failure_groups",
    metadata,
    Column("agent", Key, primary_key=True),
    Column("strategy", Key, primary_key=True),
    Column("tenant", Key, primary_key=True),
    Column("groups", Document(list[FailureGroup]), nullable=False),
)
