"""Create the tables for audits and for searches for alternatives."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("audits", "searches"):
        op.create_table(
            name,
            sa.Column("id", sa.String, nullable=False),
            sa.Column("model", sa.String, nullable=False),
            sa.Column("version", sa.Integer, nullable=False),
            sa.Column("summary", sa.JSON, nullable=False),
            sa.Column("document", sa.LargeBinary, nullable=False),
            sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        )
        op.create_index(f"ix_{name}_model_id", name, ["model", "id"])
