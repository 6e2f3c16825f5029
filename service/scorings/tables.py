"""The table of finished scorings."""

from sqlalchemy import JSON, Column, ForeignKey, String, Table

from whytree.service.datasets.tables import stored_files
from whytree.service.kit.database.database import metadata

scorings = Table(
    "scorings",
    metadata,
    Column("id", String, primary_key=True),  # its job's
    Column("file_id", String, ForeignKey(stored_files.c.id), nullable=False),
    Column("document", JSON, nullable=False),
)
