"""Connections to SQLite."""

import os
import sqlite3
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.pool import PoolProxiedConnection

_BUSY_SECONDS = 30
_EAGER_SECONDS = 2
_QUICK_PAUSE = 0.001
_BULK_PAUSE = 0.005
_LOG_BYTES = 2**22  # the size at which SQLite itself would checkpoint
_WRITERS_CACHE = "PRAGMA cache_size = -16000"  # in KiB: the pages that a batch changes, so that each is written once
_LOOK_SECONDS = 0.05  # each look gives up the interpreter's lock, which a busy server is slow to give back
_BUSY_LOOK_SECONDS = 0.5  # a process that looked so lately will look again soon


def sqlite_engine(url: URL, *, writes: bool, read_only: bool) -> Engine:
    """A pool of connections to an SQLite file. One that `writes` also keeps the write-ahead log short."""
    url = _read_only(url) if read_only else url
    engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1, hide_parameters=True)
    if not read_only:
        event.listen(engine, "connect", _prepare)
        if writes:
            event.listen(engine, "connect", lambda connection, _: connection.execute(_WRITERS_CACHE))
            event.listen(engine, "checkin", _Checkpoints().after_write)
            event.listen(engine, "close", _close_lock)
    return engine


def _read_only(url: URL) -> URL:
    """The URL that opens the same file for reading only."""
    if "uri" in url.query:
        return url.update_query_dict({"mode": "ro"})
    path = os.path.realpath(url.database or "")
    # Reading a file in WAL mode makes two more beside it. With no log there and no way to make one, it cannot change.
    frozen = not os.access(os.path.dirname(path), os.W_OK) and not os.path.exists(f"{path}-wal")
    return url.set(database=f"file:{quote(path)}", query={"uri": "true", "mode": "ro", "immutable": f"{frozen:d}"})


def _prepare(connection: sqlite3.Connection, record: Any) -> None:
    """Set up a new connection."""
    connection.isolation_level = "IMMEDIATE"  # for DBOS, which leaves it to the driver to begin a transaction
    _enter_wal_mode(connection)
    for pragma in (
        "synchronous = FULL",
        "foreign_keys = ON",
        "secure_delete = ON",  # erasure must reach the bytes
        "wal_autocheckpoint = 0",
        f"journal_size_limit = {_LOG_BYTES}",  # so the log's file is larger than this only while its content is
    ):
        connection.execute(f"PRAGMA {pragma}")
    record.info["path"] = connection.execute("PRAGMA database_list").fetchall()[0][2]


def _enter_wal_mode(connection: sqlite3.Connection) -> None:
    """Switch to write-ahead logging, with retries: of two processes that switch at once, SQLite fails one."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def begin_eagerly(connection: sqlite3.Connection, *, bulk: bool = False) -> bool:
    """Try for a while to begin a write. If this fails, an ordinary BEGIN IMMEDIATE waits longer, or says what is wrong.

    SQLite's own waiting looks ever more rarely, up to every 100 ms, so it loses to a stream of batches. Here a quick
    write looks often, and a `bulk` one less so, which lets the quick one go first.
    """
    patient = f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}"
    deadline = time.monotonic() + _EAGER_SECONDS
    while True:
        try:
            connection.executescript(f"PRAGMA busy_timeout = 0; BEGIN IMMEDIATE; {patient}")
            return True
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                connection.execute(patient)
                return False
            time.sleep(_BULK_PAUSE if bulk else _QUICK_PAUSE)


def leave_checkpoint(connection: PoolProxiedConnection) -> None:
    """Have this write make no checkpoint. Only for one that knows that others are writing, who will soon make it."""
    connection.info["leaves_checkpoint"] = True


class _Checkpoints:
    """Copies the write-ahead log into the database while holding the write lock, which SQLite's own checkpoints do not.

    Up to SQLite 3.51.2, a commit that restarts the log just as another connection begins a checkpoint can later lose
    pages: https://sqlite.org/wal.html#walresetbug. Under the lock there is no such commit.
    """

    def __init__(self) -> None:
        self._looked_at = 0.0
        self._size = 0  # at the last look

    def after_write(self, connection: sqlite3.Connection | None, record: Any) -> None:
        """Make a checkpoint if the log has grown large. The pool calls this when a connection comes back."""
        since_look = time.monotonic() - self._looked_at
        if connection is None or record.info.pop("leaves_checkpoint", False) or since_look < _LOOK_SECONDS:
            return
        # If another writer has the lock, a later write comes here. A full disk is reported by the next write.
        with suppress(OSError, sqlite3.Error):
            before = self._size
            self._size = os.path.getsize(f"{record.info['path']}-wal")
            # A busy process leaves it to its next look, so that the decisions which waited for a batch go first.
            can_wait = before <= _LOG_BYTES and since_look < _BUSY_LOOK_SECONDS
            if self._size > _LOG_BYTES and not can_wait:
                if "lock" not in record.info:
                    record.info["lock"] = sqlite3.connect(record.info["path"], timeout=0, check_same_thread=False)
                with record.info["lock"] as lock:
                    lock.execute("BEGIN IMMEDIATE")
                    connection.executescript("PRAGMA wal_checkpoint(PASSIVE)")
        self._looked_at = time.monotonic()


def _close_lock(_connection: object, record: Any) -> None:
    if lock := record.info.pop("lock", None):
        lock.close()
