from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from dbos import DBOS
from sqlalchemy import inspect, text

from tests.processes import run_command
from whytree import service
from whytree.service.app.factory import create_app
from whytree.service.kit.database.database import Database, metadata
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.ledger.verification.entries import EntryCheck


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


def test_old_referrals_join_the_queue_and_old_outcomes_the_chain(database_url):
    db, config = Database(database_url), Config()
    config.set_main_option("script_location", "whytree.migrations:")
    results = ['"favorable":false,"needs_review":true', '"favorable":null,"needs_review":true']
    results += ['"favorable":true,"needs_review":false'] * 300
    rows = [{"id": f"{at:03}", "result": f"{{{result}}}", "hash": b""} for at, result in enumerate(results)]
    with db.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0009")
        decision = "0, 0, :id, '', 'loans', 1, :hash, '', '', :hash, NULL, NULL, NULL, :result, NULL, NULL"
        connection.execute(text(f"INSERT INTO decisions VALUES ({decision})"), rows)
        zone = "" if db.is_sqlite else "+00"
        outcome = f"""id, '"repaid"', '2026-03-31 14:30:00.000000{zone}', 'servicing'"""
        connection.exec_driver_sql(f"INSERT INTO decision_outcomes SELECT {outcome} FROM decisions")
    upgrade(db)
    with db.read() as connection:
        assert connection.scalars(text("SELECT id FROM decisions WHERE awaits_review")).all() == ["000"]
        chained = EntryCheck(connection, None)
        assert (len(chained.entries), list(chained.problems())) == (302, [])
    kept = {(entry.content, entry.made_at, entry.caller) for entry in chained.entries}
    assert kept == {('"repaid"', "2026-03-31T14:30:00.000000Z", "servicing")}
    db.close()
