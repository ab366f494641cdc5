"""The console's tables."""

from sqlalchemy import Column, Index, Integer, LargeBinary, Table, text

from trimtab.ledger.columns import Key, Timestamp
from trimtab.ledger.tables import metadata

# One notification for one endpoint. `due_at` is empty once it is delivered or given up.
deliveries = Table(
    "deliveries",
    metadata,
    Column("endpoint", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("body", LargeBinary, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("due_at", Timestamp),
    Index("deliveries_due", "endpoint", "due_at", postgresql_where=text("due_at IS NOT NULL")),
)
