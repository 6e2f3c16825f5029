"""The decision log. Every hashed column is text, an integer or bytes, and so reads back exactly as written.

A decision's `id` is 14 hexadecimal digits of microseconds since 1970, and then 18 random ones. A block's `id` may
have gaps, and its `number` has none. On a server with no keys, `key_id` is empty and `caller` is `anonymous`.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    Text,
    text,
)

from whytree.service.datasets.tables import datasets
from whytree.service.kit.database.database import Moment, Serial, metadata

# IDs begin with their time, and searches by period compare them, so no locale may reorder them.
_Id = String().with_variant(String(collation="C"), "postgresql")


def _only(condition: str) -> dict:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


blocks = Table(
    "decision_blocks",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("format_version", Integer, nullable=False),  # of the block and of its decisions
    Column("kind", String, nullable=False),  # decisions, entries, erasure, retention or control
    Column("written_at", String, nullable=False),
    Column("size", Integer, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("note", Text, nullable=False),  # JSON: a list of entries, what was deleted, or a step of control
    # Set once, when the block is sealed into the chain.
    Column("number", BigInteger, unique=True),
    Column("sealed_at", String),
    Column("hash", LargeBinary),
    Index("ix_decision_blocks_kind_id", "kind", "id", **_only("kind <> 'decisions'")),
)

decisions = Table(
    "decisions",
    metadata,
    Column("block", BigInteger, nullable=False),
    Column("position", Integer, nullable=False),
    Column("id", _Id, primary_key=True),
    Column("decided_at", String, nullable=False),
    Column("model", String, nullable=False),
    Column("version", Integer, nullable=False),
    Column("version_sha256", LargeBinary, nullable=False),
    Column("key_id", String, nullable=False),
    Column("caller", String, nullable=False),
    Column("hash", LargeBinary, nullable=False),
    # The applicant's part, which erasure empties.
    Column("salt", LargeBinary),
    Column("applicant_id", _Id),
    Column("features", Text),
    Column("result", Text),
    # What erasure leaves in its place.
    Column("content_hash", LargeBinary),
    Column("erased_by", BigInteger),
    # For searches. No hash covers these, so verification compares them with the result and the reviews.
    Column("reference", _Id),
    Column("awaits_review", Boolean),  # null unless it was referred
    Index("ix_decisions_block_position", "block", "position"),
    Index("ix_decisions_model_id", "model", "id"),
    # `erased_by` is always null here. With it, SQLite counts a version's decisions without reading their rows.
    Index("ix_decisions_model_version_id", "model", "version", "id", "erased_by", **_only("erased_by IS NULL")),
    Index("ix_decisions_applicant_id_id", "applicant_id", "id", **_only("applicant_id IS NOT NULL")),
    Index("ix_decisions_reference_id", "reference", "id", **_only("reference IS NOT NULL")),
    Index("ix_decisions_referred", "id", **_only("awaits_review IS NOT NULL")),
    Index("ix_decisions_waiting", "id", **_only("awaits_review")),
)

entries = Table(
    "decision_entries",
    metadata,
    Column("block", BigInteger, nullable=False, index=True),
    Column("decision_id", _Id, ForeignKey("decisions.id", ondelete="CASCADE"), primary_key=True),
    Column("kind", String, primary_key=True),  # review or outcome
    Column("number", Integer, primary_key=True, autoincrement=False),  # from 1; each later one is a correction
    Column("made_at", String, nullable=False),
    Column("key_id", String, nullable=False),
    Column("caller", String, nullable=False),
    Column("salt", LargeBinary, nullable=False),
    Column("content", Text, nullable=False),  # JSON
    Column("hash", LargeBinary, nullable=False),
    Index("ix_decision_entries_reviewed", "decision_id", **_only("kind = 'review'")),
)

# What each file of outcomes did. It holds nothing about an applicant, and outlasts its data set.
outcome_files = Table(
    "outcome_files",
    metadata,
    Column("id", String, primary_key=True),
    Column("dataset_id", String, nullable=False),
    Column("dataset_sha256", String, nullable=False),
    Column("key_column", String, nullable=False),
    Column("has_turn", Boolean, unique=True),  # true for the one file that is being stored, and otherwise null
    Column("touched_at", Moment, nullable=False),
    Column("document", JSON, nullable=False),
)

# These quote a file's references, so they are deleted with its data set.
unmatched_outcomes = Table(
    "unmatched_outcomes",
    metadata,
    Column("file_id", String, ForeignKey(outcome_files.c.id), primary_key=True),
    Column("dataset_id", String, ForeignKey(datasets.c.id, ondelete="CASCADE"), nullable=False),
    Column("rows", JSON, nullable=False),
)

# What the approvers of each proposal are shown. The block that records the proposal holds its hash.
promotion_evidence = Table(
    "promotion_evidence",
    metadata,
    Column("id", String, primary_key=True),
    Column("model", String, nullable=False),
    Column("document", LargeBinary, nullable=False),
)

# A retry is answered from the decisions themselves, so this table holds nothing about an applicant.
idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("key_hash", LargeBinary, primary_key=True),
    Column("request", String, nullable=False),  # the route and the model, as they were asked for
    Column("first_decision", _Id, nullable=False, index=True),
    Column("size", Integer, nullable=False),
)

# One row. It is here, and not among the settings, so that one server's typing mistake cannot delete anything.
retention_period = Table(
    "retention_period",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("days", Integer),  # null keeps decisions for ever
)
