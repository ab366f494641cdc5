"""The accounts of the two services that call models. Each writes only its own."""

from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Date, Table, Text

from trimtab.ledger.columns import Key, Timestamp
from trimtab.ledger.tables import metadata


class ModelTables(NamedTuple):
    spending: Table
    replies: Table


def _model_tables(service: str) -> ModelTables:
    """The tokens that a service has spent, and the replies that it must not pay for again."""
    return ModelTables(
        Table(
            f"{service}_spending",
            metadata,
            Column("agent", Key, primary_key=True),
            Column("day", Date, primary_key=True),
            Column("tokens", BigInteger, nullable=False),
        ),
        Table(
            f"{service}_replies",
            metadata,
            Column("key", Key, primary_key=True),
            Column("value", Text, nullable=False),
            Column("at", Timestamp, nullable=False, index=True),
        ),
    )


LEARNER = _model_tables("learner")
SCORER = _model_tables("scorer")
