"""Create the table for scorings."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "scorings",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("file_id", sa.String, sa.ForeignKey("stored_files.id"), nullable=False),
        sa.Column("document", sa.JSON, nullable=False),
    )
