"""Reads for a verification, which must get through a log that was altered or is being written."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, Row, Select
from sqlalchemy.exc import OperationalError

from whytree.service.kit.context import Context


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


def all_rows(connection: Connection, query: Select[Any]) -> Sequence[Row[Any]]:
    """A query's rows, within `careful_read`. That care would double the time, so it is taken only if needed."""
    if connection.dialect.name == "sqlite":
        driver: Any = connection.connection.driver_connection
        driver.text_factory = str
        try:
            with suppress(OperationalError):
                return connection.execute(query).all()
        finally:
            driver.text_factory = _text_or_bytes
    return connection.execute(query).all()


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
