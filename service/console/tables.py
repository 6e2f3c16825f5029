from sqlalchemy import Column, ForeignKey, String, Table

from whytree.service.db import Moment, metadata
from whytree.service.keys.tables import api_keys

console_sessions = Table(
    "console_sessions",
    metadata,
    Column("sha256", String, primary_key=True),  # of the cookie's token, so that a backup signs nobody in
    Column("key_id", String, ForeignKey(api_keys.c.id), nullable=False),
    Column("expires_at", Moment, nullable=False),
)
