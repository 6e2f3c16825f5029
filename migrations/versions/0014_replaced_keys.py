"""Let a key name the first of the keys that it replaces."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("first_key_id", sa.String))
