"""What goes wrong in production, done to real processes under load."""

import json
import resource
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from tests.client import finish, ok, refused
from tests.processes import Postgres, postgres_programs, run_command, wait_until
from tests.traffic import FEATURES, Traffic, recorded_ids, small_model, training_body


def readiness(server):
    return server.client.get("/health/ready").status_code


def assert_nothing_lost(api, model, answered):
    assert answered and set(answered) <= recorded_ids(api, model)
    verification = ok(api.get("/decisions/verify"))
    assert verification["valid"], verification


def survive_outage(server, begin, end):
    """Under load, callers get 503 and readiness is false between `begin` and `end`, and all is well afterwards."""
    model = small_model(server.client)
    with Traffic([server.port], model) as traffic:
        traffic.wait_for(20)
        begin()
        wait_until(lambda: len(traffic.refusals) >= 8, "refusals")
        wait_until(lambda: readiness(server) == 503, "readiness to turn false")
        ok(server.client.get("/health/live"))
        end()
        wait_until(lambda: readiness(server) == 200, "readiness to return")
        traffic.wait_for(20)
    for status, retry_after, body in traffic.refusals:
        assert status == 503 and int(retry_after) > 0 and "prediction" not in body
    assert_nothing_lost(server.client, model, traffic.answered)
    assert finish(server.client, "/train", training_body(server.client, model))["version"] == 2


@pytest.mark.postgres
def test_service_resumes_unaided_after_postgres_crashes(postgres, start_server):
    with Postgres() as cluster:
        server = start_server(cluster.new_database())

        def crash():
            cluster.stop("immediate")
            refused(server.client.get("/models"), 503, "Try again")
            assert "whytree_database_up 0.0" in server.client.get("/metrics").text

        survive_outage(server, crash, cluster.start)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.own_python
def test_service_resumes_unaided_after_the_disk_fills(sqlite_url, start_server):
    """A limit on file size makes the kernel refuse the server's writes as a full disk does, with no need for root."""
    server = start_server(sqlite_url)
    parent = psutil.Process(server.process.pid)

    def limit_files(size):
        for process in (parent, *parent.children()):
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    survive_outage(server, lambda: limit_files(1), lambda: limit_files(resource.RLIM_INFINITY))


def half_sent(server, body):
    """A connection on which a request is in flight: the server has begun to read the body, which has not come."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=120)
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    connection.sendall(head.encode())
    assert connection.recv(1000).startswith(b"HTTP/1.1 100")
    return connection


def have_ended(processes):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


@pytest.mark.parametrize("processes", ["1", "2"])
@pytest.mark.own_python
def test_sigterm_finishes_requests_in_flight_and_leaves_no_child(sqlite_url, start_server, processes):
    server = start_server(sqlite_url, "--processes", processes)
    body = json.dumps({"model": small_model(server.client), "features": FEATURES}).encode()
    children = psutil.Process(server.process.pid).children(recursive=True)
    assert len(children) >= int(processes)
    with half_sent(server, body) as connection:
        server.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(1.5)
        connection.sendall(body)
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 200") and b'"decision_id":"' in answer
    assert server.process.wait(60) == 0
    wait_until(lambda: have_ended(children), "the children to end", seconds=60)


def test_sigterm_answers_those_who_wait_on_a_job(sqlite_url, start_server):
    server = start_server(sqlite_url, "--no-worker")
    body = training_body(server.client, "loans")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(server.client.post, "/train", json=body, params={"wait": 300})
        wait_until(lambda: ok(server.client.get("/jobs"))["items"], "the job")
        server.process.terminate()
        assert ok(waiting.result(), 202)["status"] == "queued"


@pytest.mark.own_python
def test_children_end_when_their_parent_alone_is_killed(sqlite_url, start_server, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    server = start_server(sqlite_url, "--processes", "2")
    children = psutil.Process(server.process.pid).children(recursive=True)
    server.process.send_signal(signal.SIGKILL)
    try:
        wait_until(lambda: have_ended(children), "the children to end", seconds=60)
    finally:
        server.kill()


def test_overload_is_refused_at_once_and_health_still_answers(sqlite_url, start_server):
    server = start_server(sqlite_url, "--no-worker", max_concurrent_requests=3)
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(half_sent(server, b"{}"))
        response = server.client.post("/predict", json={})
        assert refused(response, 503)["code"] == "overloaded" and response.headers["retry-after"]
        assert readiness(server) == 200
    wait_until(lambda: server.client.get("/jobs").status_code == 200, "the abandoned requests to be dropped")


def back_up_and_restore(url, folder, request):
    """By the commands in docs/reference/operations.md. Returns the URL of the restored database."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("VACUUM INTO ?", [str(folder / "backup.db")])
        return f"sqlite:///{folder / 'backup.db'}"
    restored, dump = request.getfixturevalue("postgres").new_database(), folder / "whytree.dump"
    subprocess.run([postgres_programs() / "pg_dump", "--format=custom", "--file", dump, url], check=True)
    subprocess.run([postgres_programs() / "pg_restore", "--no-owner", "--dbname", restored, dump], check=True)
    return restored


def test_a_backup_taken_under_load_restores_and_verifies(database_url, start_server, tmp_path, request):
    server = start_server(database_url)
    model = small_model(server.client)
    with Traffic([server.port], model) as traffic:
        traffic.wait_for(200)
        before = list(traffic.answered)
        restored_url = back_up_and_restore(database_url, tmp_path, request)
        traffic.wait_for(20)
    assert not traffic.refusals
    server.stop()
    verified = run_command(restored_url, "verify")
    assert verified.returncode == 0, verified.stdout + verified.stderr
    api = start_server(restored_url).client
    latest = ok(api.post("/predict", json={"model": model, "features": FEATURES}))["decision_id"]
    assert_nothing_lost(api, model, [*before, latest])
    assert finish(api, "/train", training_body(api, model))["version"] == 2


def test_one_damaged_version_does_not_make_the_server_unready(sqlite_url, start_server, api, tmp_path):
    server = start_server(sqlite_url, "--no-worker")
    exported = api.get(f"/models/{small_model(api)}/versions/1/export").content
    ok(server.client.post("/models/loans/import", content=exported), 201)
    with closing(sqlite3.connect(tmp_path / "whytree.db")) as connection, connection:
        connection.execute("UPDATE model_versions SET document = x'00'")
    refused(server.client.post("/predict", json={"model": "loans", "features": FEATURES}), 503, "damaged")
    assert readiness(server) == 200
