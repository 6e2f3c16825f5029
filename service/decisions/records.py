"""A decision as it is stored, and the transaction that appends some to the log."""

import os
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection

from whytree.service.decisions import clock, hashing
from whytree.service.decisions.chain import add_block
from whytree.service.decisions.retries import Retry, claim_keys
from whytree.service.keys.access import Caller
from whytree.service.models.version import Version

_ID_BYTES = 9
_SALT_BYTES = 16
_ROWS_A_STATEMENT = 64


class Record(NamedTuple):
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


class Submission(NamedTuple):
    """One request's decisions, which are stored all or none."""

    records: Sequence[Record]
    retry: Retry | None


def new_record(version: Version, caller: Caller, applicant_id: str | None, features: str, result: str) -> Record:
    moment, random = clock.microseconds(), os.urandom(_ID_BYTES + _SALT_BYTES)
    salt = random[_ID_BYTES:]
    public = (
        clock.id_prefix(moment) + random[:_ID_BYTES].hex(),
        clock.time_text(moment),
        version.name,
        version.number,
        bytes.fromhex(version.sha256),
        caller.key_id,
        caller.name,
    )
    content = hashing.content_hash(salt, applicant_id, features, result)
    return Record(*public, hashing.decision_hash(*public, content), salt, applicant_id, features, result)


def append(connection: Connection, submissions: Sequence[Submission]) -> list[bool]:
    """Add one block to the log. False marks a submission left out because its idempotency key was taken."""
    claims = [(retry, records[0].id, len(records)) for records, retry in submissions if retry]
    granted = claim_keys(connection, claims) if claims else set()
    stored = [retry is None or records[0].id in granted for records, retry in submissions]
    records = [record for submission, kept in zip(submissions, stored, strict=True) if kept for record in submission[0]]
    if records:
        block = add_block(connection, "decisions", [record.hash for record in records])
        rows = [(block, position, *record) for position, record in enumerate(records)]
        cursor: Any = connection.connection.cursor()
        (_insert_sqlite if connection.dialect.name == "sqlite" else _copy_postgres)(cursor, rows)
    return stored


_COLUMNS = ("block", "position", *Record._fields)


@lru_cache(maxsize=_ROWS_A_STATEMENT)
def _insert_statement(rows: int) -> str:
    row = f"({', '.join('?' * len(_COLUMNS))})"
    return f"INSERT INTO decisions ({', '.join(_COLUMNS)}) VALUES {', '.join([row] * rows)}"


def _insert_sqlite(cursor: Any, rows: list[tuple]) -> None:
    # executemany would give up the GIL at every row, and each time wait for the busy event loop to hand it back.
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        cursor.execute(_insert_statement(len(some)), list(chain.from_iterable(some)))


def _copy_postgres(cursor: Any, rows: list[tuple]) -> None:
    with cursor.copy(f"COPY decisions ({', '.join(_COLUMNS)}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
