"""Create the tables that record each file of outcomes."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "outcome_files",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("dataset_id", sa.String, nullable=False),
        sa.Column("dataset_sha256", sa.String, nullable=False),
        sa.Column("key_column", sa.String, nullable=False),
        sa.Column("has_turn", sa.Boolean),
        sa.Column("touched_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("document", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_outcome_files"),
        sa.UniqueConstraint("has_turn", name="uq_outcome_files_has_turn"),
    )
    op.create_table(
        "unmatched_outcomes",
        sa.Column("file_id", sa.String, nullable=False),
        sa.Column("dataset_id", sa.String, nullable=False),
        sa.Column("rows", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("file_id", name="pk_unmatched_outcomes"),
        sa.ForeignKeyConstraint(["file_id"], ["outcome_files.id"], name="fk_unmatched_outcomes_file_id"),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name="fk_unmatched_outcomes_dataset_id", ondelete="CASCADE"
        ),
    )
