"""Create the table that remembers which data sets still hold someone who was erased."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "erased_applicants",
        sa.Column("dataset_id", sa.String, nullable=False),
        sa.Column("digest", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "digest", name="pk_erased_applicants"),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name="fk_erased_applicants_dataset_id", ondelete="CASCADE"
        ),
    )
