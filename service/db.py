"""The database: one code path for SQLite and Postgres."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from sqlalchemy import (
    BigInteger,
    Connection,
    DateTime,
    Dialect,
    Integer,
    MetaData,
    Table,
    create_engine,
    event,
    exc,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.types import TypeDecorator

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
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def now() -> datetime:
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
    if psycopg and isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction):
        return True
    return isinstance(error, exc.TimeoutError)


# A server that vanishes without closing its connections is noticed in seconds, not in the kernel's quarter hour.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}


class Database:
    def __init__(self, url: str) -> None:
        parsed = make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = create_engine(parsed, connect_args={"timeout": 30}, max_overflow=-1, hide_parameters=True)
            event.listen(self.engine, "connect", _prepare_sqlite)
            self._readers = self.engine
        else:
            parsed = parsed.set(drivername="postgresql+psycopg", query={**_POSTGRES_TIMEOUTS, **parsed.query})
            pooled = partial(create_engine, parsed, pool_timeout=10, pool_pre_ping=True, hide_parameters=True)
            # Two pools, so that slow exports and verifications cannot take the connections that decisions need.
            self.engine = pooled(pool_size=3, max_overflow=5)
            self._readers = pooled(pool_size=3, max_overflow=9)

    @property
    def url(self) -> str:
        """With its password: for libraries that open their own connections, never for a log."""
        return self.engine.url.render_as_string(hide_password=False)

    @property
    def place(self) -> str:
        """For a person: SQLite's whole path, since a command run in another folder uses another file. No password."""
        url = self.engine.url
        return (
            os.path.abspath(url.database or "") if self.is_sqlite else str(url.set(query={}, drivername="postgresql"))
        )

    @property
    def is_absent(self) -> bool:
        """Whether this is the path of an SQLite file that connecting would create."""
        return self.is_sqlite and "uri" not in self.engine.url.query and not os.path.exists(self.place)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._readers.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, on disk when the block ends. Keep it short: on SQLite, decisions wait behind it."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                # Take the write lock first. A transaction that reads and then writes fails instead of waiting.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        """Close the idle connections. Later use opens new ones."""
        self.engine.dispose()
        self._readers.dispose()

    def migrate(self) -> None:
        """Bring our tables and the job queue's up to date. Any number of processes may do so at once."""
        from whytree.migrations import upgrade

        upgrade(self)


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None
    _enter_wal_mode(connection)
    for pragma in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):  # erasure must reach the bytes
        connection.execute(f"PRAGMA {pragma}")


def _enter_wal_mode(connection: sqlite3.Connection) -> None:
    """When two processes switch a new file at once, SQLite fails one of them without waiting."""
    deadline = time.monotonic() + 30
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
