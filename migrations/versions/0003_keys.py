"""Create the tables for keys."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
