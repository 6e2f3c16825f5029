"""Create the decision log, with its outcomes and idempotency keys."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _partial_index(name: str, table: str, columns: list[str], condition: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))


def upgrade() -> None:
    identifier = sa.String().with_variant(sa.String(collation="C"), "postgresql")
    op.create_table(
        "decision_blocks",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        sa.Column("format_version", sa.Integer, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("written_at", sa.String, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger),
        sa.Column("sealed_at", sa.String),
        sa.Column("hash", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_decision_blocks"),
        sa.UniqueConstraint("number", name="uq_decision_blocks_number"),
    )
    _partial_index("ix_decision_blocks_kind_id", "decision_blocks", ["kind", "id"], "kind <> 'decisions'")

    op.create_table(
        "decisions",
        sa.Column("block", sa.BigInteger, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("id", identifier),
        sa.Column("decided_at", sa.String, nullable=False),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("version_sha256", sa.LargeBinary, nullable=False),
        sa.Column("key_id", sa.String, nullable=False),
        sa.Column("caller", sa.String, nullable=False),
        sa.Column("hash", sa.LargeBinary, nullable=False),
        sa.Column("salt", sa.LargeBinary),
        sa.Column("applicant_id", identifier),
        sa.Column("features", sa.Text),
        sa.Column("result", sa.Text),
        sa.Column("content_hash", sa.LargeBinary),
        sa.Column("erased_by", sa.BigInteger),
        sa.PrimaryKeyConstraint("id", name="pk_decisions"),
    )
    op.create_index("ix_decisions_block_position", "decisions", ["block", "position"])
    op.create_index("ix_decisions_model_id", "decisions", ["model", "id"])
    by_version = ["model", "version", "id", "erased_by"]
    _partial_index("ix_decisions_model_version_id", "decisions", by_version, "erased_by IS NULL")
    _partial_index("ix_decisions_applicant_id_id", "decisions", ["applicant_id", "id"], "applicant_id IS NOT NULL")

    op.create_table(
        "decision_outcomes",
        sa.Column("decision_id", identifier),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("reported_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reported_by", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("decision_id", name="pk_decision_outcomes"),
        sa.ForeignKeyConstraint(
            ["decision_id"], ["decisions.id"], name="fk_decision_outcomes_decision_id", ondelete="CASCADE"
        ),
    )

    op.create_table(
        "idempotency_keys",
        sa.Column("key_hash", sa.LargeBinary),
        sa.Column("request", sa.String, nullable=False),
        sa.Column("first_decision", identifier, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("key_hash", name="pk_idempotency_keys"),
    )
    op.create_index("ix_idempotency_keys_first_decision", "idempotency_keys", ["first_decision"])
