"""Callers' references, the queue of referrals, and reviews and outcomes as entries in the chain."""

import json
import os
from datetime import UTC, datetime
from hashlib import sha256

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_ENTRIES_A_BLOCK = 250


def _partial_index(name: str, table: str, columns: list[str], condition: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))


def upgrade() -> None:
    identifier = sa.String().with_variant(sa.String(collation="C"), "postgresql")
    op.add_column("decisions", sa.Column("reference", identifier))
    op.add_column("decisions", sa.Column("awaits_review", sa.Boolean))
    op.execute(
        sa.text(
            "UPDATE decisions SET awaits_review = TRUE WHERE result LIKE :flagged AND result NOT LIKE :no_label"
        ).bindparams(flagged='%"needs_review":true%', no_label='%"favorable":null%')
    )
    _partial_index("ix_decisions_reference_id", "decisions", ["reference", "id"], "reference IS NOT NULL")
    _partial_index("ix_decisions_referred", "decisions", ["id"], "awaits_review IS NOT NULL")
    _partial_index("ix_decisions_waiting", "decisions", ["id"], "awaits_review")

    entries = op.create_table(
        "decision_entries",
        sa.Column("block", sa.BigInteger, nullable=False),
        sa.Column("decision_id", identifier),
        sa.Column("kind", sa.String),
        sa.Column("number", sa.Integer),
        sa.Column("made_at", sa.String, nullable=False),
        sa.Column("key_id", sa.String, nullable=False),
        sa.Column("caller", sa.String, nullable=False),
        sa.Column("salt", sa.LargeBinary, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("hash", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("decision_id", "kind", "number", name="pk_decision_entries"),
        sa.ForeignKeyConstraint(
            ["decision_id"], ["decisions.id"], name="fk_decision_entries_decision_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_decision_entries_block", "decision_entries", ["block"])
    _partial_index("ix_decision_entries_reviewed", "decision_entries", ["decision_id"], "kind = 'review'")
    _chain_outcomes(entries)
    op.drop_table("decision_outcomes")


def _chain_outcomes(entries: sa.Table) -> None:
    """Each becomes its decision's first outcome, in a new block at the chain's end, so earlier heads still hold."""
    connection, known = op.get_bind(), sa.MetaData()
    outcomes, blocks = (
        sa.Table(name, known, autoload_with=connection) for name in ("decision_outcomes", "decision_blocks")
    )
    query, last = sa.select(outcomes).order_by(outcomes.c.decision_id).limit(_ENTRIES_A_BLOCK), ""
    while some := connection.execute(query.where(outcomes.c.decision_id > last)).all():
        rows, last = [_entry(outcome) for outcome in some], some[-1].decision_id
        note = json.dumps([[row["decision_id"], row["hash"].hex()] for row in rows], separators=(",", ":"))
        block = sa.insert(blocks).values(
            format_version=2,
            kind="entries",
            written_at=_time_text(datetime.now(UTC)),
            size=0,
            digest=sha256(b"whytree digest 1").digest(),
            note=note,
        )
        connection.execute(sa.insert(entries).values(block=connection.scalar(block.returning(blocks.c.id))), rows)


def _entry(outcome: sa.Row) -> dict:
    entry = {
        "decision_id": outcome.decision_id,
        "kind": "outcome",
        "number": 1,
        "made_at": _time_text(outcome.reported_at),
        "key_id": "",
        "caller": outcome.reported_by,
        "salt": os.urandom(16),
        "content": outcome.outcome,
    }
    fields = [field.hex() if isinstance(field, bytes) else str(field) for field in entry.values()]
    return entry | {"hash": sha256("\0".join(["whytree entry 2", *fields]).encode()).digest()}


def _time_text(moment: datetime) -> str:
    return (moment.astimezone(UTC) if moment.tzinfo else moment).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
