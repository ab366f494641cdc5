"""Failure groups."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "failure_groups",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("strategy", KEY, nullable=False),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("groups", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("agent", "strategy", "tenant"),
    )
