"""Connections to Postgres. They keep nothing between transactions, so that PgBouncer can pool them."""

from functools import partial
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc

_DEFAULTS = {
    # A server that vanishes without closing its connections is noticed in seconds, not in the kernel's quarter hour.
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
    "client_encoding": "utf8",
}
_LOCK_SECONDS = 10


def postgres_engine(url: URL, *, connections: int, idle_seconds: float, read_only: bool) -> Engine:
    """A pool of connections to Postgres, which frees the locks of a transaction silent for `idle_seconds`."""
    defaults = _DEFAULTS | {"target_session_attrs": "any" if read_only else "read-write"}
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query={**defaults, **url.query}),
        connect_args={"prepare_threshold": None},
        pool_size=3,
        max_overflow=connections - 3,
        pool_timeout=10,
        pool_pre_ping=read_only,
        hide_parameters=True,
    )
    limits = (
        f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s';"
        f"SET LOCAL idle_in_transaction_session_timeout = {round(idle_seconds * 1000)};"
    )
    if read_only:
        limits += "SET TRANSACTION READ ONLY"
    event.listen(engine, "begin", partial(_begin, limits))
    if not read_only:
        event.listen(engine, "checkout", _require_primary)
    return engine


def _begin(limits: str, connection: Connection) -> None:
    driver: Any = connection.connection.driver_connection
    if not driver.autocommit:
        driver.execute(limits)


def _require_primary(connection: psycopg.Connection, record: Any, _proxy: object) -> None:
    """Check that a connection can write, in place of the pool's ping, which a standby passes.

    The pool answers a DisconnectionError by connecting anew.
    """
    is_new = "used" not in record.info
    record.info["used"] = True
    try:
        usual = connection.autocommit
        connection.autocommit = True
        read_only = connection.execute("SHOW transaction_read_only").fetchone()
        connection.autocommit = usual
        if read_only != ("off",):
            raise psycopg.OperationalError("the server is read-only, as a standby is")
    except psycopg.Error as error:
        if is_new:
            raise
        raise exc.DisconnectionError from error
