"""The tables of the console's sessions."""

from sqlalchemy import JSON, Column, ForeignKey, String, Table

from whytree.service.kit.access.tables import api_keys
from whytree.service.kit.database.database import Moment, metadata

console_sessions = Table(
    "console_sessions",
    metadata,
    Column("sha256", String, primary_key=True),  # of the cookie's token, so that a backup signs nobody in
    Column("key_id", String, ForeignKey(api_keys.c.id), nullable=False),
    Column("expires_at", Moment, nullable=False),
)

person_sessions = Table(
    "person_sessions",
    metadata,
    Column("sha256", String, primary_key=True),
    Column("state", String, nullable=False, unique=True),  # of the attempt that opened it, which opens no other
    Column("issuer", String, nullable=False),
    Column("subject", String, nullable=False),
    Column("name", String, nullable=False),
    Column("groups", JSON, nullable=False),  # not roles, so that a change of the settings holds at once
    Column("expires_at", Moment, nullable=False),
)
