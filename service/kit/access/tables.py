"""The table of API keys."""

from sqlalchemy import Column, String, Table

from whytree.service.kit.database.database import Moment, metadata

# A revoked key keeps its row: records name it, and a server that has any row stays closed.
api_keys = Table(
    "api_keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False, unique=True),
    Column("role", String, nullable=False),
    Column("sha256", String, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
    Column("first_key_id", String),  # of a line of keys that replace one another; null in the first itself
    Column("owner", String),  # the provider's subject for the person who holds it, if that was stated
)
