"""Let a model be under control, and keep who made each version and what each approver was shown."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("owner", sa.String))
    op.add_column("models", sa.Column("approvals", sa.Integer, nullable=False, server_default="0"))
    op.add_column("alias_changes", sa.Column("reason", sa.Text))
    op.add_column("model_versions", sa.Column("key_id", sa.String))
    # A key's name is used only once, so it tells which key made an earlier version.
    op.execute("UPDATE model_versions SET key_id = (SELECT id FROM api_keys WHERE name = model_versions.created_by)")
    op.create_table(
        "promotion_evidence",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("document", sa.LargeBinary, nullable=False),
    )
