"""The SQL engines that an exported tree must run on."""

import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest

TYPES = {"numeric": "DOUBLE PRECISION", "categorical": "TEXT", "date": "TIMESTAMP"}


@pytest.fixture(scope="module", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.postgres)])
def engine(request):
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            yield psycopg.RawCursor(connection)
    else:
        with closing(sqlite3.connect(":memory:") if request.param == "sqlite" else duckdb.connect()) as connection:
            yield connection


def answers(engine, expression, columns, rows, types=TYPES):
    """The value of `expression` for each row. `columns` maps names to whytree's types."""
    definitions = ['"{}" {}'.format(name.replace('"', '""'), types[type]) for name, type in columns.items()]
    engine.execute("DROP TABLE IF EXISTS applicants")
    engine.execute(f"CREATE TABLE applicants (position INTEGER, {', '.join(definitions)})")
    marks = (
        "?" if isinstance(engine, sqlite3.Connection) else f"${n + 1}" for n in range(len(rows) * (len(rows[0]) + 1))
    )
    tuples = ", ".join(f"({', '.join(next(marks) for _ in range(len(row) + 1))})" for row in rows)
    engine.execute(f"INSERT INTO applicants VALUES {tuples}", [v for n, row in enumerate(rows) for v in (n, *row)])
    query = f"SELECT answer FROM (SELECT position, {expression} AS answer FROM applicants) AS t ORDER BY position"
    return [answer for (answer,) in engine.execute(query).fetchall()]
