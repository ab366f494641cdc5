"""Tables that the promoter writes."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Identity, Index, Integer, Table, Text, text

from trimtab.ledger.columns import Document, Key, Timestamp
from trimtab.ledger.tables import inbox_table, metadata, outbox_table
from trimtab.promoter.records import AgentState, EvaluationState, Lineage, Look
from trimtab.schemas.cases import Case
from trimtab.schemas.decisions import Decision
from trimtab.schemas.proposals import Drift, Proposal

inbox = inbox_table("promoter")
outbox = outbox_table("promoter")


def _lineage_key(*, primary_key: bool) -> list[Column[Any]]:
    names = ("agent", "strategy", "tenant")
    return [Column(name, Key, primary_key=primary_key, nullable=False) for name in names]


# One row, which the first migration inserts.
ledger = Table(
    "ledger",
    metadata,
    Column("generation", BigInteger, primary_key=True, autoincrement=False),
    Column("frozen", Boolean, nullable=False),
)

agents = Table(
    "agents",
    metadata,
    Column("agent", Key, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("record", Document(AgentState), nullable=False),
)

lineages = Table(
    "lineages",
    metadata,
    *_lineage_key(primary_key=True),
    Column("epoch", Integer, nullable=False),
    Column("record", Document(Lineage), nullable=False),
)

versions = Table(
    "versions",
    metadata,
    *_lineage_key(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("parent", Integer),
    Column("hash", Text, nullable=False),
    # The hash with spacing left out, by which content that was rolled back is known again.
    Column("gist", Text, nullable=False),
    Column("content", Document(Any)),
    Column("author", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("proposal", Key),
    Index(
        "one_active_version",
        "agent",
        "strategy",
        "tenant",
        unique=True,
        postgresql_where=text("status = 'active'"),
    ),
)

proposals = Table(
    "proposals",
    metadata,
    Column("id", Key, primary_key=True),
    *_lineage_key(primary_key=False),
    Column("phase", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("record", Document(Proposal), nullable=False),
    Index("proposals_by_lineage", "agent", "strategy", "tenant", "created_at"),
    Index("proposals_by_phase", "phase"),
)

decisions = Table(
    "decisions",
    metadata,
    Column("position", BigInteger, Identity(), primary_key=True),
    Column("agent", Key),
    Column("kind", Text, nullable=False),
    Column("at", Timestamp, nullable=False),
    Column("actor", Key, nullable=False),
    Column("cause", Key),
    Column("strategy", Key),
    Column("tenant", Key, nullable=False),
    Column("version", Integer),
    Column("record", Document(Decision), nullable=False),
    Index("decisions_by_agent", "agent", "position"),
    Index("decisions_by_cause", "cause"),
    Index("decisions_by_version", "agent", "strategy", "tenant", "version"),
)

# Cases from files, in sets that are named by a digest of their content.
cases = Table(
    "cases",
    metadata,
    Column("agent", Key, primary_key=True),
    Column("case_set", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("record", Document(Case), nullable=False),
)

looks = Table(
    "looks",
    metadata,
    Column("proposal", Key, primary_key=True),
    Column("stage", Key, primary_key=True),
    Column("experiment", Key, nullable=False),
    Column("record", Document(tuple[Look, ...]), nullable=False),
)

evaluations = Table(
    "evaluations",
    metadata,
    Column("id", Key, primary_key=True),
    Column("agent", Key, nullable=False),
    # Set while a person's command waits for the result.
    Column("awaited", Boolean, nullable=False),
    Column("record", Document(EvaluationState), nullable=False),
    Index("evaluations_awaited", "agent", postgresql_where=text("awaited")),
)

drifts = Table(
    "drifts",
    metadata,
    Column("id", Key, primary_key=True),
    Column("agent", Key, nullable=False),
    Column("detected_at", Timestamp, nullable=False),
    Column("record", Document(Drift), nullable=False),
)
