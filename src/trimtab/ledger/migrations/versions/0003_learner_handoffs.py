"""Agents that one learner asks another to look at."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "learner_handoffs", sa.Column("agent", sa.Text(collation="C"), primary_key=True)
    )
