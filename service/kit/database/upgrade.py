"""Bringing our tables and the job queue's up to date. Any number of processes may do so at once."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from dbos import DBOS
from sqlalchemy import Connection, Pool, event

from whytree.service.kit.database.database import Database
from whytree.service.kit.errors import Conflict

_LOCK = int.from_bytes(b"whytree")


def upgrade(db: Database) -> None:
    """Apply the missing revisions in one transaction, under a lock that makes other processes wait their turn."""
    config = Config()
    config.set_main_option("script_location", "whytree.migrations:")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with _alone(db) as connection:
        current = MigrationContext.configure(connection).get_current_revision()
        if current is None and not db.is_sqlite:
            _require_utf8(connection)
        if current is not None and current not in known:
            raise Conflict(
                "newer_database",
                f"The database is at revision {current}, which a later release of whytree made. Install that release.",
            )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    if db.is_sqlite:
        DBOS.migrate(db.url)
        return
    # DBOS makes its own connections here, and behind PgBouncer neither its lock nor its prepared statements hold.
    event.listen(Pool, "connect", _prepare_nothing)
    try:
        with _alone(db):
            DBOS.migrate(db.url, schema=db.queue_schema)
    finally:
        event.remove(Pool, "connect", _prepare_nothing)


@contextmanager
def _alone(db: Database) -> Iterator[Connection]:
    """A transaction that holds the lock on migrations."""
    with db.write() as connection:
        if not db.is_sqlite:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '2min'")
            # A statement that waited for the lock would hold a snapshot, and DBOS's new indexes wait for those.
            while not connection.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_LOCK})").scalar():
                time.sleep(0.2)
        yield connection


def _require_utf8(connection: Connection) -> None:
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
        raise Conflict(
            "wrong_encoding",
            f"The database's encoding is {encoding}, and applicants' text needs UTF8. Make one with "
            "`CREATE DATABASE whytree ENCODING 'UTF8' TEMPLATE template0`.",
        )


def _prepare_nothing(connection: Any, _record: object) -> None:
    """Turn off a new connection's prepared statements."""
    if hasattr(connection, "prepare_threshold"):
        connection.prepare_threshold = None
