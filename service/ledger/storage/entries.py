"""What is added to a decision later: reviews and outcomes. A correction is a new entry, and the last is in force.

A block's note lists the hashes of its entries. So an entry can be deleted whole with its decision's erasure or expiry,
and what stays in the chain is a hash whose salt is gone.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import orjson
from sqlalchemy import Connection, Row, Select, insert, select
from sqlalchemy.sql import ColumnElement

from whytree.core.schema.columns import Label
from whytree.service.kit.access.callers import Caller
from whytree.service.ledger.schemas import ReportedOutcome, Review
from whytree.service.ledger.storage import clock, hashing
from whytree.service.ledger.storage.chain import add_block
from whytree.service.ledger.storage.integrity import MALFORMED
from whytree.service.ledger.tables import entries

Kind: TypeAlias = Literal["review", "outcome"]

ENTRIES_A_BLOCK = 250  # notes are read whole, thousands at a time
_SALT_BYTES = 16
_KEYS_A_QUERY = 5000


class Entry(NamedTuple):
    """One stored review or outcome: a row of `decision_entries`."""

    block: int
    decision_id: str
    kind: Kind
    number: int
    made_at: str
    key_id: str
    caller: str
    salt: bytes
    content: str
    hash: bytes

    @property
    def matches_its_hash(self) -> bool:
        try:
            return hashing.entry_hash(self) == self.hash
        except MALFORMED:
            return False


class History(list[Entry]):
    """One decision's entries, those of each kind in order."""

    def of_kind(self, kind: Kind) -> list[Entry]:
        return [entry for entry in self if entry.kind == kind]

    @property
    def is_unaltered(self) -> bool:
        return all(entry.matches_its_hash for entry in self)

    @property
    def reviews(self) -> list[Review]:
        return [
            Review(**orjson.loads(entry.content), reviewer=entry.caller, reviewed_at=entry.made_at)
            for entry in self.of_kind("review")
        ]

    @property
    def outcomes(self) -> list[ReportedOutcome]:
        return [
            ReportedOutcome(outcome=orjson.loads(entry.content), reporter=entry.caller, reported_at=entry.made_at)
            for entry in self.of_kind("outcome")
        ]

    @property
    def review(self) -> Review | None:
        return self.reviews[-1] if self.of_kind("review") else None

    @property
    def outcome(self) -> Label | None:
        reported = self.of_kind("outcome")
        return orjson.loads(reported[-1].content) if reported else None


def rows_with(
    connection: Connection, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], keys: Iterable[Any]
) -> Iterator[Row[Any]]:
    """The rows of `query` whose `column` is among any number of `keys`."""
    wanted = sorted(set(keys), key=str)
    for start in range(0, len(wanted), _KEYS_A_QUERY):
        yield from connection.execute(query.where(column.in_(wanted[start : start + _KEYS_A_QUERY]))).all()


def histories(connection: Connection, decision_ids: Iterable[str]) -> dict[str, History]:
    """The reviews and outcomes of each of some decisions."""
    found = {id: History() for id in decision_ids}
    query = select(entries).order_by(entries.c.decision_id, entries.c.kind, entries.c.number)
    for entry in map(Entry._make, rows_with(connection, query, entries.c.decision_id, found)):
        found[entry.decision_id].append(entry)
    return found


def altered_blocks(found: Iterable[History]) -> set[int]:
    """The blocks of the entries that fail their hash. Whoever deletes those entries must note it."""
    altered = (entry for history in found for entry in history if not entry.matches_its_hash)
    return {entry.block if isinstance(entry.block, int) else 0 for entry in altered}


def add_entries(connection: Connection, kind: Kind, added: Sequence[tuple[str, int, str]], caller: Caller) -> None:
    """Store some reviews or outcomes, each given as its decision, number and content. Hold those decisions locked."""
    made_at = clock.time_text(clock.microseconds())
    for start in range(0, len(added), ENTRIES_A_BLOCK):
        rows = []
        for id, number, content in added[start : start + ENTRIES_A_BLOCK]:
            salt = os.urandom(_SALT_BYTES)
            fields = hashing.EntryFields(id, kind, number, made_at, caller.key_id, caller.name, salt, content)
            rows.append(fields._asdict() | {"hash": hashing.entry_hash(fields)})
        block = add_block(connection, "entries", [(row["decision_id"], row["hash"].hex()) for row in rows])
        connection.execute(insert(entries), [row | {"block": block} for row in rows])
