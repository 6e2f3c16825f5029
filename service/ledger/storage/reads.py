"""Reads of many rows, which must get through a log that was altered or is being written."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, Select
from sqlalchemy.exc import OperationalError

from whytree.service.kit.context import Context

_Row = TypeVar("_Row", bound=tuple)


class DecisionRow(NamedTuple):
    """A row of `decisions`, which may have been altered into anything. It is much quicker than SQLAlchemy's rows."""

    block: Any
    position: Any
    id: Any
    decided_at: Any
    model: Any
    version: Any
    version_sha256: Any
    key_id: Any
    caller: Any
    hash: Any
    salt: Any
    applicant_id: Any
    features: Any
    result: Any
    content_hash: Any
    erased_by: Any
    reference: Any
    awaits_review: Any


class BlockRow(NamedTuple):
    """A row of `decision_blocks`, in the same way."""

    id: Any
    format_version: Any
    kind: Any
    written_at: Any
    size: Any
    digest: Any
    note: Any
    number: Any
    sealed_at: Any
    hash: Any


@contextmanager
def careful_read(ctx: Context) -> Iterator[Connection]:
    """A connection that gives bytes for any text that is not UTF-8, which must fail its hash and not stop the check."""
    with ctx.db.read() as connection:
        if not ctx.db.is_sqlite:
            yield connection
            return
        driver: Any = connection.connection.driver_connection
        driver.text_factory = _text_or_bytes
        try:
            yield connection
        finally:
            driver.text_factory = str


def all_rows(connection: Connection, query: Select[Any], row_type: type[_Row]) -> list[_Row]:
    """A query's rows as named tuples, within `careful_read`. The query gives exactly the fields of `row_type`."""
    return list(map(tuple.__new__, repeat(row_type), _fetched(connection, query)))


def _fetched(connection: Connection, query: Select[Any]) -> Sequence[tuple[Any, ...]]:
    """A query's rows. The care over text would double the time, so it is taken only if needed."""
    if connection.dialect.name == "sqlite":
        driver: Any = connection.connection.driver_connection
        driver.text_factory = str
        try:
            with suppress(OperationalError, sqlite3.OperationalError):
                return _from_driver(connection, query)
        finally:
            driver.text_factory = _text_or_bytes
    return _from_driver(connection, query)


def _from_driver(connection: Connection, query: Select[Any]) -> Sequence[tuple[Any, ...]]:
    """A query's rows as the driver gives them, which saves a fifth of the time. SQLite gives 1 and 0 for booleans."""
    with connection.execute(query) as result:
        return result.cursor.fetchall()


def _text_or_bytes(stored: bytes) -> str | bytes:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored


@contextmanager
def snapshot(ctx: Context) -> Iterator[Connection]:
    """Reads that all see one moment, so that an erasure or a commit between them does not look like tampering."""
    with careful_read(ctx) as connection:
        if ctx.db.is_sqlite:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection
