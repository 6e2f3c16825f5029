"""SQLite and Postgres as operators really run them: pooled, failed over, shared, backed up, and with machines lost."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from tests.client import finish, ok
from tests.processes import PgBouncer, Postgres, Worker, run_command, system_program, wait_until
from tests.traffic import FEATURES, Traffic, recorded_ids, small_model, training_body
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import Database
from whytree.service.kit.settings import Settings
from whytree.service.ledger.storage.chain import take_chain

pytestmark = pytest.mark.slow


def decide(api, model, **headers):
    return api.post("/predict", json={"model": model, "features": FEATURES}, headers=headers)


@pytest.mark.postgres
def test_everything_works_through_pgbouncer_in_transaction_mode(postgres, start_server):
    if not system_program("pgbouncer"):
        pytest.skip("needs PgBouncer")
    with PgBouncer(postgres) as pooler:
        url = pooler.url(postgres.new_database())
        with ThreadPoolExecutor(2) as pool:
            runs = list(pool.map(lambda _: run_command(url, "migrate"), range(2)))
        assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 2
        server = start_server(url)
        model = small_model(server.client)
        with Traffic([server.port], model) as traffic:
            traffic.wait_for(200)
        assert not traffic.refusals and recorded_ids(server.client, model) == set(traffic.answered)
        assert len({ok(decide(server.client, model, **{"Idempotency-Key": "k"}))["decision_id"] for _ in range(8)}) == 1
        assert ok(server.client.get("/decisions/verify"))["valid"]
        assert '"level":"error"' not in server.log.read_text()
        server.stop()


@pytest.mark.postgres
def test_service_resumes_after_a_failover_though_the_old_primary_returns_as_a_standby(postgres, start_server):
    with Postgres() as old:
        name = old.new_database().rpartition("/")[2]
        with Postgres(standby_of=old) as new:
            server = start_server(f"postgresql://postgres@/{name}?host=127.0.0.1:{old.port}&host=127.0.0.1:{new.port}")
            api, model = server.client, small_model(server.client)
            before = ok(decide(api, model))["decision_id"]
            old.stop("fast")
            old.return_as_standby()
            assert decide(api, model).status_code == 503, "there is no primary, and the first host answers"
            new.promote()
            after = wait_until(lambda: decide(api, model).json().get("decision_id"), "a decision", 30)
            assert recorded_ids(api, model) == {before, after}
            assert finish(api, "/train", training_body(api, model))["version"] == 2
            assert "The log is valid" in run_command(old.url(name), "verify").stdout
            server.stop()


@pytest.mark.postgres
def test_a_pooled_connection_that_can_no_longer_write_is_replaced(postgres):
    db = Database(postgres.new_database())
    with db.write() as connection:
        connection.execute(text("SET default_transaction_read_only = on"))
    with db.write() as connection:
        connection.execute(text("CREATE TABLE written ()"))
    with db.read() as connection:
        assert connection.scalar(text("SELECT count(*) FROM written")) == 0
    db.close()


@pytest.mark.postgres
def test_the_others_carry_on_when_a_machine_goes_silent_inside_a_transaction(postgres, start_server, tmp_path):
    url = postgres.new_database()
    api = start_server(url, "--no-worker").client
    job = ok(api.post("/train", json=training_body(api, "loans")), 202)
    with psycopg.connect(url) as lost:  # a worker that took the job, and stopped for ever in the middle of a beat
        lost.execute("INSERT INTO workers VALUES ('lost', now())")
        lost.execute("UPDATE dbos.workflow_status SET status = 'PENDING', executor_id = 'lost'")
        lost.commit()
        lost.execute("UPDATE workers SET seen_at = now()")
        lost.execute("UPDATE readiness_probe SET written_at = now()")
        with Worker(url, tmp_path, worker_timeout_seconds=1):
            assert ok(api.get(f"/jobs/{job['id']}?wait=120"))["status"] == "succeeded"
        ok(api.get("/health/ready"))

    ctx = Context(Settings(database_url=url, worker_timeout_seconds=5))
    with ctx.db.engine.connect() as sealer:
        wait_until(lambda: take_chain(ctx, sealer), "the sealing lock")
        ok(decide(api, "loans"))
        assert ok(api.get("/decisions/head"))["blocks"] == 0
        wait_until(lambda: ok(api.get("/decisions/head"))["blocks"] == 1, "the silent sealer to lose its lock", 30)
        sealer.invalidate()
    ctx.db.close()


@pytest.mark.postgres
def test_two_installs_in_one_database_keep_their_jobs_apart_and_need_only_their_schemas(postgres, start_server):
    url, urls = postgres.new_database(), []
    with psycopg.connect(url, autocommit=True) as connection:
        for role in (f"{each}_{url[-8:]}" for each in ("cars", "cards")):
            connection.execute(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA {role} AUTHORIZATION {role}")
            urls.append(url.replace("postgres@", f"{role}@"))
    idle, busy = start_server(urls[0], "--no-worker").client, start_server(urls[1]).client
    job = ok(idle.post("/train", json=training_body(idle, "loans")), 202)
    assert finish(busy, "/train", training_body(busy, "loans"))["version"] == 1
    with psycopg.connect(urls[0]) as connection:
        waiting = connection.execute("SELECT workflow_uuid, status FROM workflow_status").fetchall()
    assert waiting == [(job["id"], "ENQUEUED")]


@pytest.mark.postgres
@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_cannot_hold_all_text_is_refused_by_name(postgres, encoding):
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")
    run = run_command(postgres.url(encoding.lower()), "migrate")
    assert run.returncode == 1 and f"encoding is {encoding}" in run.stderr and "Traceback" not in run.stderr


def test_verifying_a_backup_writes_nothing(sqlite_server, api, tmp_path):
    ok(decide(api, small_model(api)))
    backup = tmp_path / "a backup #1.db"
    with closing(sqlite3.connect(sqlite_server.database_url.removeprefix("sqlite:///"))) as connection:
        connection.execute("VACUUM INTO ?", [str(backup)])
    with closing(sqlite3.connect(backup)) as connection, connection:  # as if it was taken before the last seal
        last = "number = (SELECT max(number) FROM decision_blocks)"
        connection.execute(f"UPDATE decision_blocks SET number = NULL, sealed_at = NULL, hash = NULL WHERE {last}")
    before = backup.read_bytes()
    for mode in (0o644, 0o444):
        backup.chmod(mode)
        run = run_command(f"sqlite:///{backup}", "verify")
        assert run.returncode == 0 and "The log is valid" in run.stdout, run
        assert backup.read_bytes() == before and os.listdir(tmp_path) == [backup.name]


def test_sqlite_checkpoints_only_under_the_write_lock_and_its_log_stays_small(sqlite_url, tmp_path):
    db, stored, log = Database(sqlite_url), tmp_path / "whytree.db", tmp_path / "whytree.db-wal"

    def write(connection, megabytes):
        connection.execute(text(f"INSERT INTO filler VALUES (zeroblob({megabytes * 2**20}))"))

    with db.write() as connection:
        connection.execute(text("CREATE TABLE filler (bytes)"))
    with closing(sqlite3.connect(stored)) as rival:
        with db.engine.connect() as connection:
            write(connection, 8)
            connection.commit()
            rival.execute("BEGIN IMMEDIATE")
        assert stored.stat().st_size < 2**20 < log.stat().st_size
    for _ in range(20):
        with db.write() as connection:
            write(connection, 5)
    assert log.stat().st_size < 40 * 2**20 < stored.stat().st_size
    db.close()
