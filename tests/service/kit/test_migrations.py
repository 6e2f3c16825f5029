from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from dbos import DBOS
from sqlalchemy import inspect, text

from tests.processes import run_command
from whytree import service
from whytree.service.app.factory import create_app
from whytree.service.kit.database.database import Database, metadata
from whytree.service.kit.database.upgrade import upgrade


def test_the_migrations_make_exactly_the_tables_that_the_code_declares(database_url):
    create_app()
    root = Path(service.__file__).parent
    for tables in root.rglob("tables.py"):
        import_module(".".join(["whytree.service", *tables.relative_to(root).with_suffix("").parts]))
    db = Database(database_url)
    upgrade(db)
    queue_tables = _queue_tables(db)
    options = {"include_name": lambda name, kind, _: kind != "table" or name not in queue_tables}
    with db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        for table in metadata.sorted_tables:  # Alembic does not compare these
            stored = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert stored == [column.name for column in table.primary_key], table.name
    db.close()


def _queue_tables(db):
    """On SQLite, which has no schemas, DBOS's tables stand beside ours."""
    if not db.is_sqlite:
        return set()
    alone = Database(f"{db.url}.queue")
    DBOS.migrate(alone.url)
    names = set(inspect(alone.engine).get_table_names())
    assert not names & set(metadata.tables)
    return names


def test_several_processes_can_migrate_an_empty_database_at_once(database_url):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: run_command(database_url, "migrate"), range(4)))
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 4


def test_a_database_from_a_later_release_is_refused(sqlite_url):
    db = Database(sqlite_url)
    upgrade(db)
    with db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    run = run_command(sqlite_url, "migrate")
    assert run.returncode == 1 and "later release" in run.stderr and "Traceback" not in run.stderr
