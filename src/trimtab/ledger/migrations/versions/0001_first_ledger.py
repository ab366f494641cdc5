"""The first ledger."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None

KEY = sa.Text(collation="C")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "agents",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("agent"),
    )
    op.create_table(
        "cases",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("case_set", KEY, nullable=False),
        sa.Column("id", KEY, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("agent", "case_set", "id"),
    )
    op.create_table(
        "citations",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("case", KEY, nullable=False),
        sa.Column("erased", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "run_id"),
    )
    op.create_index(
        "citations_erased",
        "citations",
        ["agent", "case"],
        unique=False,
        postgresql_where=sa.text("erased"),
    )
    op.create_table(
        "decisions",
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent", KEY, nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("actor", KEY, nullable=False),
        sa.Column("cause", KEY, nullable=True),
        sa.Column("strategy", KEY, nullable=True),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index("decisions_by_agent", "decisions", ["agent", "position"], unique=False)
    op.create_index("decisions_by_cause", "decisions", ["cause"], unique=False)
    op.create_index(
        "decisions_by_version",
        "decisions",
        ["agent", "strategy", "tenant", "version"],
        unique=False,
    )
    op.create_table(
        "deliveries",
        sa.Column("endpoint", KEY, nullable=False),
        sa.Column("id", KEY, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("due_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("endpoint", "id"),
    )
    op.create_index(
        "deliveries_due",
        "deliveries",
        ["endpoint", "due_at"],
        unique=False,
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "drifts",
        sa.Column("id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("detected_at", TIME, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "evaluation_cases",
        sa.Column("evaluation", KEY, nullable=False),
        sa.Column("id", KEY, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("evaluation", "id"),
    )
    op.create_table(
        "evaluations",
        sa.Column("id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("awaited", sa.Boolean(), nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "evaluations_awaited",
        "evaluations",
        ["agent"],
        unique=False,
        postgresql_where=sa.text("awaited"),
    )
    op.create_table(
        "exposures",
        sa.Column("experiment", KEY, nullable=False),
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("unit", KEY, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("candidate", sa.Boolean(), nullable=False),
        sa.Column("share", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("experiment", "run_id"),
    )
    op.create_index(
        "exposures_by_unit",
        "exposures",
        ["experiment", "unit", "started_at", "run_id"],
        unique=False,
    )
    op.create_index(
        "exposures_in_order", "exposures", ["experiment", "started_at", "run_id"], unique=False
    )
    op.create_table(
        "feedback",
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("slot", KEY, nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("id", KEY, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "agent", "slot"),
    )
    op.create_table(
        "instances",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("instance", KEY, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("seen_at", TIME, nullable=False),
        sa.Column("dropped", sa.BigInteger(), nullable=False),
        sa.Column("newly_dropped", sa.BigInteger(), nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("agent", "instance"),
    )
    op.create_table(
        "kept_runs",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("agent", "run_id"),
    )
    op.create_table(
        "learner_erasures",
        sa.Column("id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("unit", KEY, nullable=True),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("noted_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.Column("done_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_learner_erasures_done_at"), "learner_erasures", ["done_at"], unique=False
    )
    op.create_index("learner_erasures_by_unit", "learner_erasures", ["agent", "unit"], unique=False)
    op.create_table(
        "learner_horizons",
        sa.Column("name", KEY, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "learner_inbox",
        sa.Column("id", KEY, nullable=False),
        sa.Column("created_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_learner_inbox_created_at"), "learner_inbox", ["created_at"], unique=False
    )
    op.create_table(
        "learner_outbox",
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_table(
        "learner_replies",
        sa.Column("key", KEY, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(op.f("ix_learner_replies_at"), "learner_replies", ["at"], unique=False)
    op.create_table(
        "learner_spending",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "day"),
    )
    op.create_table(
        "ledger",
        sa.Column("generation", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("frozen", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("generation"),
    )
    op.create_table(
        "lineages",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("strategy", KEY, nullable=False),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("agent", "strategy", "tenant"),
    )
    op.create_table(
        "looks",
        sa.Column("proposal", KEY, nullable=False),
        sa.Column("stage", KEY, nullable=False),
        sa.Column("experiment", KEY, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("proposal", "stage"),
    )
    op.create_table(
        "promoter_erasures",
        sa.Column("id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("unit", KEY, nullable=True),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("noted_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.Column("done_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_promoter_erasures_done_at"), "promoter_erasures", ["done_at"], unique=False
    )
    op.create_index(
        "promoter_erasures_by_unit", "promoter_erasures", ["agent", "unit"], unique=False
    )
    op.create_table(
        "promoter_inbox",
        sa.Column("id", KEY, nullable=False),
        sa.Column("created_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_promoter_inbox_created_at"), "promoter_inbox", ["created_at"], unique=False
    )
    op.create_table(
        "promoter_outbox",
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_table(
        "proposals",
        sa.Column("id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("strategy", KEY, nullable=False),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("phase", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "proposals_by_lineage",
        "proposals",
        ["agent", "strategy", "tenant", "created_at"],
        unique=False,
    )
    op.create_index("proposals_by_phase", "proposals", ["phase"], unique=False)
    op.create_table(
        "read_runs",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("agent", "run_id"),
    )
    op.create_index(op.f("ix_read_runs_at"), "read_runs", ["at"], unique=False)
    op.create_table(
        "runs",
        sa.Column("id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("status", sa.Text(), nullable=True),
        sa.Column("started_at", TIME, nullable=True),
        sa.Column("settled_at", TIME, nullable=True),
        sa.Column("arrived_at", TIME, nullable=True),
        sa.Column("tenant", KEY, nullable=True),
        sa.Column("unit", KEY, nullable=True),
        sa.Column("live", sa.Boolean(), nullable=True),
        sa.Column("has_content", sa.Boolean(), nullable=True),
        sa.Column("reserve_draw", sa.Double(), nullable=True),
        sa.Column("evaluation", KEY, nullable=True),
        sa.Column("record", sa.JSON, nullable=True),
        sa.PrimaryKeyConstraint("id", "agent"),
    )
    op.create_index("runs_by_arrival", "runs", ["agent", "arrived_at"], unique=False)
    op.create_index(
        "runs_by_evaluation",
        "runs",
        ["evaluation"],
        unique=False,
        postgresql_where=sa.text("evaluation IS NOT NULL"),
    )
    op.create_index("runs_by_start", "runs", ["agent", "started_at"], unique=False)
    op.create_index(
        "runs_by_tenant",
        "runs",
        ["agent", "tenant", "started_at"],
        unique=False,
        postgresql_where=sa.text("tenant <> ''"),
    )
    op.create_index(
        "runs_by_unit",
        "runs",
        ["agent", "unit"],
        unique=False,
        postgresql_where=sa.text("unit IS NOT NULL"),
    )
    op.create_index(
        "runs_in_trouble",
        "runs",
        ["agent", "started_at"],
        unique=False,
        postgresql_where=sa.text("status <> 'succeeded'"),
    )
    op.create_table(
        "schedules",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("strategy", KEY, nullable=False),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("last_at", TIME, nullable=False),
        sa.Column("last_scored", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_outcome", sa.Text(), nullable=True),
        sa.Column("last_proposal", KEY, nullable=True),
        sa.Column("requests", sa.Integer(), server_default="0", nullable=False),
        sa.Column("answered", sa.Integer(), server_default="0", nullable=False),
        sa.Column("leased_until", TIME, nullable=True),
        sa.PrimaryKeyConstraint("agent", "strategy", "tenant"),
    )
    op.create_table(
        "scorer_erasures",
        sa.Column("id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("unit", KEY, nullable=True),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("noted_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.Column("done_at", TIME, nullable=True),
        sa.Column("reached_start", TIME, nullable=True),
        sa.Column("reached_run", KEY, nullable=True),
        sa.Column("runs", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_scorer_erasures_done_at"), "scorer_erasures", ["done_at"], unique=False
    )
    op.create_index("scorer_erasures_by_unit", "scorer_erasures", ["agent", "unit"], unique=False)
    op.create_table(
        "scorer_horizons",
        sa.Column("name", KEY, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "scorer_outbox",
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_table(
        "scorer_replies",
        sa.Column("key", KEY, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(op.f("ix_scorer_replies_at"), "scorer_replies", ["at"], unique=False)
    op.create_table(
        "scorer_spending",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "day"),
    )
    op.create_table(
        "scores",
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("verifier", KEY, nullable=False),
        sa.Column("verifier_version", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("explanation", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("run_id", "agent", "verifier"),
    )
    op.create_table(
        "scoring_jobs",
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("verifier", KEY, nullable=False),
        sa.Column("slow", sa.Boolean(), nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("leased_until", TIME, nullable=True),
        sa.PrimaryKeyConstraint("run_id", "agent", "verifier"),
    )
    op.create_index("scoring_jobs_due", "scoring_jobs", ["slow", "agent", "due_at"], unique=False)
    op.create_table(
        "series",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("verifier", KEY, nullable=False),
        sa.Column("verifier_version", KEY, nullable=False),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("lineup", KEY, nullable=False),
        sa.Column("versions", JSONB, nullable=False),
        sa.Column("scores", sa.BigInteger(), nullable=False),
        sa.Column("latest", TIME, nullable=False),
        sa.Column("read_through", TIME, nullable=True),
        sa.Column("detector", sa.JSON, nullable=True),
        sa.Column("drift", sa.JSON, nullable=True),
        sa.PrimaryKeyConstraint("agent", "verifier", "verifier_version", "tenant", "lineup"),
    )
    op.create_table(
        "sessions",
        sa.Column("hash", KEY, nullable=False),
        sa.Column("token", KEY, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("hash"),
    )
    op.create_table(
        "skill_mining",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("read_through", TIME, nullable=False),
        sa.Column("last_run", KEY, nullable=False),
        sa.Column("memory", sa.JSON, nullable=False),
        sa.Column("activity", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("agent"),
    )
    op.create_table(
        "skill_suggestions", sa.Column("id", KEY, nullable=False), sa.PrimaryKeyConstraint("id")
    )
    op.create_table(
        "skill_verdicts",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("fingerprint", KEY, nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("agent", "fingerprint", "verdict"),
    )
    op.create_table(
        "spans",
        sa.Column("trace_id", KEY, nullable=False),
        sa.Column("sender", KEY, nullable=False),
        sa.Column("id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=True),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("ended_at", TIME, nullable=False),
        sa.Column("arrived_at", TIME, nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("agents", sa.JSON, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("trace_id", "sender", "id"),
    )
    op.create_index("spans_by_start", "spans", ["agent", "started_at"], unique=False)
    op.create_index("spans_due", "spans", ["due_at"], unique=False)
    op.create_table(
        "tokens",
        sa.Column("id", KEY, nullable=False),
        sa.Column("hash", KEY, nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("scope", sa.JSON, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("expires_at", TIME, nullable=True),
        sa.Column("revoked_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("hash"),
    )
    op.create_table(
        "traces",
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("agent", KEY, nullable=False),
        sa.Column("id", KEY, nullable=False),
        sa.Column("steps", sa.Text, nullable=False),
        sa.Column("arrived_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "agent", "id"),
    )
    op.create_index("traces_by_arrival", "traces", ["agent", "arrived_at"], unique=False)
    op.create_table(
        "versions",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("strategy", KEY, nullable=False),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("parent", sa.Integer(), nullable=True),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("gist", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON, nullable=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("proposal", KEY, nullable=True),
        sa.PrimaryKeyConstraint("agent", "strategy", "tenant", "number"),
    )
    op.create_index(
        "one_active_version",
        "versions",
        ["agent", "strategy", "tenant"],
        unique=True,
        postgresql_where=sa.text("status = 'active'"),
    )
    op.create_table(
        "vouchers",
        sa.Column("command", KEY, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("command"),
    )
    op.create_table(
        "watermarks",
        sa.Column("topic", KEY, nullable=False),
        sa.Column("partition", sa.Integer(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("topic", "partition"),
    )
    op.create_table(
        "windows",
        sa.Column("agent", KEY, nullable=False),
        sa.Column("verifier", KEY, nullable=False),
        sa.Column("verifier_version", KEY, nullable=False),
        sa.Column("tenant", KEY, nullable=False),
        sa.Column("lineup", KEY, nullable=False),
        sa.Column("versions", JSONB, nullable=False),
        sa.Column("start", TIME, nullable=False),
        sa.Column("scores", sa.BigInteger(), nullable=False),
        sa.Column("errors", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.Column("squares", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint(
            "agent", "verifier", "verifier_version", "tenant", "lineup", "start"
        ),
    )
    # By the clock, so that a ledger made later has a later generation than any it replaces.
    op.execute("INSERT INTO ledger VALUES (extract(epoch FROM clock_timestamp()) * 1000, false)")
