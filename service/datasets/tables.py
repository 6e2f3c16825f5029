"""The tables of data sets, of the files that hold their cells, and of the marks that erasures leave."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, Integer, LargeBinary, String, Table

from whytree.service.kit.database.database import Moment, metadata

stored_files = Table(
    "stored_files",
    metadata,
    Column("id", String, primary_key=True),
    Column("bytes", BigInteger, nullable=False),
    Column("kept", Boolean, nullable=False),  # false while it is written, and again while it is deleted
    Column("touched_at", Moment, nullable=False),
)

file_chunks = Table(
    "file_chunks",
    metadata,
    Column("file_id", String, ForeignKey("stored_files.id"), primary_key=True),
    Column("start", BigInteger, primary_key=True),  # the chunk's offset in the file
    Column("size", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("sha256", String, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("file_id", String, ForeignKey("stored_files.id"), nullable=False),
    Column("document", JSON, nullable=False),  # its format_version also covers the layout of the stored file
)

erased_applicants = Table(
    "erased_applicants",
    metadata,
    Column("dataset_id", String, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", String, primary_key=True),
)
