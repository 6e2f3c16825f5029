"""A decision as it is stored, and the transaction that appends some to the log."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple

import orjson
from sqlalchemy.dialects.postgresql.base import PGDialect

from whytree.service.answers.results import StoredResult
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.database.database import Database
from whytree.service.kit.database.sqlite import begin_eagerly, leave_checkpoint
from whytree.service.ledger.storage import clock, hashing
from whytree.service.ledger.storage.chain import Block, new_block
from whytree.service.ledger.storage.retries import Retry
from whytree.service.ledger.tables import decisions
from whytree.service.registry.version import Version

_ID_BYTES = 9
_SALT_BYTES = 16
_ROWS_A_STATEMENT = 64
_BULK_ROWS = 100
_SECONDS_A_ROW = 60e-6  # about as long as a batch holds the lock, with its sync and the checkpoint


class DecisionRecord(NamedTuple):
    """A new decision, as the columns of its row."""

    id: str
    decided_at: str
    model: str
    version: int
    version_sha256: bytes
    key_id: str
    caller: str
    hash: bytes
    salt: bytes
    applicant_id: str | None
    features: str
    result: str
    reference: str | None
    awaits_review: bool | None


class Submission(NamedTuple):
    """One request's decisions, which are stored all or none."""

    records: Sequence[DecisionRecord]
    retry: Retry | None


def record_maker(
    version: Version, caller: Caller
) -> Callable[[str | None, Mapping[str, Any], StoredResult], DecisionRecord]:
    """What makes a new record of an applicant's ID, their features and the result."""
    maker = version.name, version.number, bytes.fromhex(version.sha256), caller.key_id, caller.name
    decision_hash = hashing.decision_hasher(*maker)

    def new_record(applicant_id: str | None, features: Mapping[str, Any], result: StoredResult) -> DecisionRecord:
        moment = clock.microseconds()
        random = os.urandom(_ID_BYTES + _SALT_BYTES)
        id = clock.id_prefix(moment) + random[:_ID_BYTES].hex()
        salt = random[_ID_BYTES:]
        decided_at = clock.time_text(moment)
        text = orjson.dumps(features).decode()
        hash = decision_hash(id, decided_at, hashing.content_hash(salt, applicant_id, text, result.text))
        return DecisionRecord._make((id, decided_at, *maker, hash, salt, applicant_id, text, *result))

    return new_record


def append(
    db: Database, submissions: Sequence[Submission], before_commit: Callable[[], None] = lambda: None
) -> list[bool]:
    """Add one block to the log, durably. False marks a submission left out because its idempotency key was taken.

    This speaks to the driver directly: SQLAlchemy's work for each statement would cost as much as the commit.
    """
    with ExitStack() as stack:
        connection = stack.enter_context(closing(db.engine.raw_connection()))  # the pool rolls back what is left
        cursor: Any = connection.cursor()
        most_rows = max(len(records) for records, _ in submissions)
        is_ready = db.is_sqlite and len(submissions) == 1 and _must_give_way(cursor, most_rows)
        if is_ready:
            stack.enter_context(_giving_way(connection, submissions[0].records))
        if db.is_sqlite and not begin_eagerly(cursor.connection, bulk=most_rows >= _BULK_ROWS):
            cursor.execute("BEGIN IMMEDIATE")
        insert = partial(_insert, cursor, db.is_sqlite)
        # In one order everywhere, or two processes that race for the same two keys could deadlock.
        claims = sorted((*retry, records[0].id, len(records)) for records, retry in submissions if retry)
        if claims and not db.is_sqlite:
            cursor.execute(_LIMITS_WITH_KEYS)
        granted = insert(_KEYS, claims, "ON CONFLICT DO NOTHING RETURNING first_decision")
        stored = [retry is None or records[0].id in granted for records, retry in submissions]
        if records := [record for submission in compress(submissions, stored) for record in submission.records]:
            (block,) = insert(_BLOCKS, [new_block("decisions", [record.hash for record in records])], "RETURNING id")
            rows = ((block, position, *record) for position, record in enumerate(records))
            if is_ready:
                cursor.execute(f"INSERT OR FAIL INTO {_DECISIONS} SELECT ?, * FROM ready.rows", (block,))
            elif db.is_sqlite:
                insert(_DECISIONS, list(rows))
            else:
                _copy_decisions(cursor, rows)
        before_commit()
        connection.commit()
    return stored


def _must_give_way(cursor: Any, rows: int) -> bool:
    """Whether this is a batch on SQLite, while single decisions are coming."""
    if rows < _BULK_ROWS:
        return False
    lately = clock.time_text(clock.microseconds() - 1_000_000)
    return bool(cursor.execute(_SMALL_BLOCKS_SINCE, (lately,)).fetchall())


@contextmanager
def _giving_way(connection: Any, records: Sequence[DecisionRecord]) -> Iterator[None]:
    """Hold up single decisions as little as a batch can, on SQLite, where they wait for its one transaction.

    It first leaves them the lock for a time. Meanwhile it copies its rows to a table in memory, from which SQLite
    inserts them in half the time. The checkpoint is left for later.
    """
    rows = [(position, *record) for position, record in enumerate(records)]
    turn = time.monotonic() + len(rows) * _SECONDS_A_ROW
    cursor = connection.cursor()
    cursor.execute("ATTACH ':memory:' AS ready")
    try:
        cursor.execute("BEGIN")  # or the driver would take the write lock
        cursor.execute(f"CREATE TABLE ready.rows (position, {', '.join(DecisionRecord._fields)})")
        _insert(cursor, True, "ready.rows", rows)
        connection.commit()
        time.sleep(max(turn - time.monotonic(), 0))
        yield
        leave_checkpoint(connection)
    finally:
        connection.rollback()
        cursor.execute("DETACH ready")


_SMALL_BLOCKS_SINCE = (
    "SELECT 1 FROM (SELECT size, written_at FROM decision_blocks ORDER BY id DESC LIMIT 8)"
    f" WHERE size < {_BULK_ROWS} AND written_at > ?"
)
# A retry waits for the transaction that claimed its key, and that one's machine may have gone silent.
_LIMITS_WITH_KEYS = (
    "SET LOCAL lock_timeout = '2s'; SET LOCAL statement_timeout = '20s';"
    "SET LOCAL idle_in_transaction_session_timeout = '20s'"
)
_KEYS = f"idempotency_keys ({', '.join(Retry._fields)}, first_decision, size)"
_BLOCKS = f"decision_blocks ({', '.join(Block._fields)})"
_DECISION_COLUMNS = ("block", "position", *DecisionRecord._fields)
_DECISIONS = f"decisions ({', '.join(_DECISION_COLUMNS)})"
_DECISION_TYPES = [decisions.c[name].type.compile(PGDialect()).split()[0].lower() for name in _DECISION_COLUMNS]


def _insert(cursor: Any, sqlite: bool, into: str, rows: Sequence[tuple], ending: str = "") -> set[Any]:
    """Insert many rows a statement, since `executemany` gives up the GIL at each. Returns what `ending` asks for."""
    # OR FAIL spares SQLite a journal for undoing one statement, which is half the work. We undo the transaction.
    verb, mark = ("INSERT OR FAIL", "?") if sqlite else ("INSERT", "%s")
    returned: set[Any] = set()
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        values = ",".join([f"({','.join([mark] * len(some[0]))})"] * len(some))
        cursor.execute(f"{verb} INTO {into} VALUES {values} {ending}", list(chain.from_iterable(some)))
        if ending:
            returned.update(value for (value,) in cursor.fetchall())
    return returned


def _copy_decisions(cursor: Any, rows: Iterable[tuple]) -> None:
    with cursor.copy(f"COPY {_DECISIONS} FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(_DECISION_TYPES)
        for row in rows:
            copy.write_row(row)
