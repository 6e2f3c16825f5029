"""The tables of models, their versions and their aliases."""

from sqlalchemy import JSON, Column, ForeignKey, Integer, LargeBinary, String, Table, Text, UniqueConstraint

from whytree.service.kit.database.database import Moment, Serial, metadata

models = Table(
    "models",
    metadata,
    Column("name", String, primary_key=True),
    Column("latest_version", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("approvals", Integer, nullable=False, server_default="0"),  # that a promotion needs; 0 unless under control
)

model_versions = Table(
    "model_versions",
    metadata,
    Column("model", String, ForeignKey("models.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("created_at", Moment, nullable=False),
    Column("created_by", String, nullable=False),
    Column("key_id", String),  # of the key or the person; null or empty on a server that had no keys
    # A job that runs twice finds here what it published the first time. `slot` numbers the versions of one job.
    Column("job_id", String),
    Column("slot", Integer, nullable=False),
    # Null in an imported version, whose rows stayed behind, and once the data set is deleted.
    Column("dataset_id", String, ForeignKey("datasets.id"), index=True),
    Column("test_dataset_id", String, ForeignKey("datasets.id"), index=True),
    Column("sha256", String, nullable=False),
    Column("summary", JSON, nullable=False),  # what lists show, so that they read no document
    # One bit for each row of the data set, first row in the highest bit. Null only in an imported version.
    Column("held_out", LargeBinary),
    Column("document", LargeBinary, nullable=False),
    UniqueConstraint("job_id", "slot"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("model", String, ForeignKey("models.name"), primary_key=True),
    Column("alias", String, primary_key=True),
    Column("version", Integer, nullable=False),
)

alias_changes = Table(
    "alias_changes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("model", String, ForeignKey("models.name"), nullable=False, index=True),
    Column("alias", String, nullable=False),
    Column("version", Integer),  # null when the alias was removed
    Column("previous_version", Integer),
    Column("changed_at", Moment, nullable=False),
    Column("changed_by", String, nullable=False),
    Column("reason", Text),
)
