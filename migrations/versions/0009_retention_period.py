"""The retention period of decisions."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    period = op.create_table(
        "retention_period",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("days", sa.Integer),
    )
    op.bulk_insert(period, [{"id": 1, "days": None}])
