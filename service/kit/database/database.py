"""The database: one code path for SQLite and Postgres."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from sqlalchemy import (
    BigInteger,
    Connection,
    DateTime,
    Dialect,
    Engine,
    Integer,
    MetaData,
    Table,
    exc,
    func,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.types import TypeDecorator

from whytree.service.kit.database.sqlite import begin_eagerly, sqlite_engine
from whytree.service.kit.restarting import note_effect

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
    }
)

Serial = BigInteger().with_variant(Integer, "sqlite")
"""A 64-bit key that counts up by itself, which SQLite does only for a column declared INTEGER."""


class Moment(TypeDecorator[datetime]):
    """A time that comes back in UTC from either database."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return None if value is None else value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def now() -> datetime:
    """The time, in UTC."""
    return datetime.now(UTC)


def new_id() -> str:
    """32 hexadecimal digits that sort by time of creation and cannot be guessed."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"


def dialect_insert(connection: Connection) -> Callable[[Table], sqlite.Insert | postgresql.Insert]:
    """The `insert` that knows ON CONFLICT."""
    return sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert


def is_outage(error: BaseException) -> bool:
    """Whether `error` says that the database is unreachable, busy or full, so that trying later may work."""
    if isinstance(error, exc.DBAPIError):
        return error.connection_invalidated or (error.orig is not None and is_outage(error.orig))
    if isinstance(error, sqlite3.OperationalError):
        # SQLite reports a mistake in a statement with this class too, under the code SQLITE_ERROR.
        return getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_ERROR
    psycopg = sys.modules.get("psycopg")  # slow to import, and not loaded on SQLite
    if psycopg:
        lost = psycopg.errors.ReadOnlySqlTransaction | psycopg.errors.IdleInTransactionSessionTimeout
        if isinstance(error, psycopg.OperationalError | lost):
            return True
    return isinstance(error, exc.TimeoutError)


_SILENT_READER_SECONDS = 600  # a reader's locks hold up nothing but a migration


class Database:
    """One process's connections to the database. Logic uses `read` and `write`.

    On Postgres, a writer that is silent for `silence` seconds loses its transaction and its locks.
    """

    def __init__(self, url: str, *, silence: float = 20, read_only: bool = False) -> None:
        self._url = make_url(url)
        self._silence = silence
        self._read_only = read_only
        self.is_sqlite = self._url.get_backend_name() == "sqlite"
        # Two pools, so that slow exports and verifications cannot take the connections that decisions need.
        self.engine = self.new_pool(8)
        self._readers = self.new_pool(12, writes=False)

    def new_pool(self, connections: int, *, writes: bool = True) -> Engine:
        """Open a pool of its own. `connections` limits it only on Postgres."""
        if self.is_sqlite:
            return sqlite_engine(self._url, writes=writes, read_only=self._read_only)
        from whytree.service.kit.database.postgres import postgres_engine  # its driver is slow to import

        idle = self._silence if writes else _SILENT_READER_SECONDS
        return postgres_engine(self._url, connections=connections, idle_seconds=idle, read_only=self._read_only)

    @property
    def url(self) -> str:
        """The URL with its password: for libraries that open their own connections, never for a log."""
        return self.engine.url.render_as_string(hide_password=False)

    @property
    def place(self) -> str:
        """Where the database is, for a person, with no password.

        For SQLite it is the whole path, since a command that is run in another folder uses another file.
        """
        if self.is_sqlite:
            return os.path.abspath(self._url.database or "")
        return str(self._url.set(query={}, drivername="postgresql"))

    @property
    def is_absent(self) -> bool:
        """Whether this is the path of an SQLite file that connecting would create."""
        return self.is_sqlite and "uri" not in self._url.query and not os.path.exists(self.place)

    @cached_property
    def queue_schema(self) -> str:
        """Where DBOS's tables are. An install outside `public` has them in its own schema, apart from any other."""
        if self.is_sqlite:
            return "dbos"
        with self.read() as connection:
            schema = connection.scalar(select(func.current_schema()))
        return "dbos" if schema in ("public", None) else str(schema)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection for reading. Nothing that is done on it is committed."""
        with self._readers.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, on disk when the block ends. Keep it short: on SQLite, decisions wait behind it."""
        with self.engine.begin() as connection:
            driver: Any = connection.connection.driver_connection
            # Take the write lock first. A transaction that reads and then writes fails instead of waiting.
            if self.is_sqlite and not begin_eagerly(driver):
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            note_effect()  # before the commit, which may be stored even if it seems to fail

    def close(self) -> None:
        """Close the idle connections. Later use opens new ones."""
        self.engine.dispose()
        self._readers.dispose()
