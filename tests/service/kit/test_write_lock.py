"""Beginning a write on SQLite while another connection holds the lock."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from whytree.service.kit.database import sqlite


@pytest.fixture
def two(tmp_path):
    """The first holds the write lock."""
    with closing(sqlite3.connect(tmp_path / "a.db")) as first, closing(sqlite3.connect(tmp_path / "a.db")) as second:
        first.executescript("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")
        yield first, second


def patience(connection):
    return connection.execute("PRAGMA busy_timeout").fetchone()[0]


def test_it_tries_without_backing_off_and_a_bulk_write_tries_less_often(two, monkeypatch):
    (first, second), pauses = two, []

    def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) % 20 == 0:
            first.commit()

    monkeypatch.setattr(sqlite, "time", SimpleNamespace(monotonic=lambda: 0, sleep=sleep))
    for bulk in (False, True):
        assert sqlite.begin_eagerly(second, bulk=bulk) and second.in_transaction and patience(second) == 30_000
        second.commit()
        first.execute("BEGIN IMMEDIATE")
    assert len(pauses) == 40 and max(pauses[:20]) < min(pauses[20:]) and max(pauses) < 0.01


def test_it_leaves_a_long_wait_to_sqlite(two, monkeypatch):
    monkeypatch.setattr(sqlite, "_EAGER_SECONDS", 0)
    _, second = two
    assert not sqlite.begin_eagerly(second) and not second.in_transaction and patience(second) == 30_000
