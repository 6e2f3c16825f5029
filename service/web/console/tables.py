"""The table of the console's sessions."""

from sqlalchemy import Column, ForeignKey, String, Table

from whytree.service.kit.access.tables import api_keys
from whytree.service.kit.database.database import Moment, metadata

console_sessions = Table(
    "console_sessions",
    metadata,
    Column("sha256", String, primary_key=True),  # of the cookie's token, so that a backup signs nobody in
    Column("key_id", String, ForeignKey(api_keys.c.id), nullable=False),
    Column("expires_at", Moment, nullable=False),
)
