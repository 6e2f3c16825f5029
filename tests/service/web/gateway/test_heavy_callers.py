"""One caller against the rest. Helpers are frozen with SIGSTOP, so that work lasts as long as a test needs."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from tests.client import new_name, ok, refused, train, upload
from tests.processes import Server, wait_until
from tests.traffic import FEATURES, recorded_ids, small_loans, small_model, training_body

pytestmark = [pytest.mark.slow, pytest.mark.own_python]


@pytest.fixture(scope="module")
def model_file(api):
    return api.get(f"/models/{small_model(api)}/versions/1/export").content


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_file):
    folder = tmp_path_factory.mktemp("heavy")
    limits = {"concurrent_heavy_requests": 1, "max_waiting_heavy_requests": 1, "max_concurrent_requests": 8}
    with Server(f"sqlite:///{folder}/whytree.db", folder, "--no-worker", max_answer_bytes=10**5, **limits) as server:
        ok(server.client.post("/models/loans/import", content=model_file), 201)
        yield server


def batch(rows, model="loans", **more):
    return {"model": model, "rows": [{"features": FEATURES}] * rows, **more}


def predict(server, model="loans"):
    return ok(server.client.post("/predict", json={"model": model, "features": FEATURES}))


def helpers(server):
    """They are the children of the process that forks them."""
    children = psutil.Process(server.process.pid).children()
    return [helper for child in children for helper in child.children()]


@contextmanager
def frozen_helpers(server):
    ok(server.client.post("/predict/batch", json=batch(40, record=False)))
    frozen = helpers(server)
    for helper in frozen:
        helper.suspend()
    try:
        yield frozen
    finally:
        for helper in frozen:
            with suppress(psutil.NoSuchProcess):
                helper.resume()


def sent(server, method, path, body=None):
    """A connection whose request has been sent, and whose answer is not read."""
    connection, content = socket.create_connection(("127.0.0.1", server.port), timeout=60), json.dumps(body or {})
    connection.sendall(
        f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n".encode()
    )
    connection.sendall(content.encode())
    return connection


def counted(server, route, status):
    ending = f'route="{route}",status="{status}"}}'
    return sum(float(line.split()[-1]) for line in server.client.get("/metrics").text.splitlines() if ending in line)


def test_batches_wait_or_are_refused_while_decisions_and_other_kinds_of_work_go_on(server):
    with ThreadPoolExecutor(3) as pool:
        with frozen_helpers(server):
            asks = [pool.submit(server.client.post, "/predict/batch", json=batch(100)) for _ in range(3)]
            (turned_away,) = wait_until(lambda: [ask.result() for ask in asks if ask.done()], "a refusal")
            assert refused(turned_away, 503)["code"] == "overloaded"
            assert predict(server)["decision_id"]
            ok(server.client.post("/predict/batch", json=batch(3)))
            ok(server.client.get("/health/ready"))
        assert sorted(ask.result().status_code for ask in asks) == [200, 200, 503]


@pytest.mark.parametrize(
    ("method", "path", "route"),
    [
        ("POST", "/explain/batch", "/explain/batch"),
        ("GET", "/decisions/verify", "/decisions/verify"),
        ("GET", "/decisions?format=csv", "/decisions"),
        ("GET", "/models/loans/versions/1/tree?format=svg", "/models/{name}/versions/{version}/tree"),
        ("GET", "/console/decisions.csv", "/console/decisions.csv"),
        ("GET", "/console/models/loans/versions/1", "/console/models/{name}/versions/{number}"),
    ],
)
def test_heavy_work_is_done_apart_and_stops_when_its_caller_leaves(server, method, path, route):
    with frozen_helpers(server) as frozen, sent(server, method, path, batch(40) if method == "POST" else None) as asker:
        asker.settimeout(0.3)
        with pytest.raises(TimeoutError):
            asker.recv(1)
        predict(server)
        asker.close()
        wait_until(lambda: counted(server, route, 499) == 1, "the server to notice", 20)
    wait_until(lambda: not all(helper.is_running() for helper in frozen), "the helper to end", 20)


def test_a_helper_that_dies_costs_one_request_a_503(server):
    with frozen_helpers(server) as frozen, sent(server, "GET", "/decisions/verify") as asker:
        predict(server)
        for helper in frozen:
            helper.kill()
        assert asker.recv(10_000).startswith(b"HTTP/1.1 503")
    assert ok(server.client.get("/decisions/verify"))["valid"]


def test_a_helper_decides_as_the_server_does_and_follows_a_promotion_at_once(server, model_file):
    model = new_name()
    for version in (1, 2):
        ok(server.client.post(f"/models/{model}/import?promote=true", content=model_file), 201)
        answer, single = ok(server.client.post("/predict/batch", json=batch(50, model))), predict(server, model)
        assert answer["version"] == version
        assert [row | {"decision_id": None} for row in answer["results"]] == [single | {"decision_id": None}] * 50
        assert {row["decision_id"] for row in answer["results"]} <= recorded_ids(server.client, model)
    lines = server.client.get("/metrics").text.splitlines()
    assert [line.split()[-1] for line in lines if f'model="{model}"' in line] == ["51.0", "51.0"]


def test_a_batch_whose_answer_is_too_large_is_refused_and_records_nothing(server, model_file):
    model = new_name()
    ok(server.client.post(f"/models/{model}/import", content=model_file), 201)
    response = server.client.post("/predict/batch", json=batch(1000, model))
    assert refused(response, 413, "100,000 bytes", "Nothing was recorded")["code"] == "answer_too_large"
    assert recorded_ids(server.client, model) == set()


def test_whatever_reads_or_explains_a_large_tree_is_done_apart(api, server):
    large = train(api, upload(api, small_loans(30_000, incomes=range(15_000, 90_000))), "status", params={})
    assert large["leaves"] > 2048
    ok(
        server.client.post(
            "/models/large/import", content=api.get(f"/models/{large['model']}/versions/1/export").content
        ),
        201,
    )
    applicant = {"model": "large", "features": FEATURES}
    for request in [("GET", "/models/large/versions/1"), ("POST", "/explain", applicant)]:
        with frozen_helpers(server), sent(server, *request) as asker:
            assert predict(server, "large")["decision_id"]
            asker.settimeout(0.5)
            with pytest.raises(TimeoutError):
                asker.recv(1)
    assert ok(server.client.post("/explain", json=applicant))["leaf"] == predict(server, "large")["leaf"]


def test_those_who_wait_for_a_job_take_no_room_and_leave_with_their_clients(server):
    job = ok(server.client.post("/train", json=training_body(server.client, "waited")), 202)
    with ExitStack() as stack:
        for _ in range(30):  # well past the server's limit on requests in progress
            stayer = stack.enter_context(sent(server, "GET", f"/jobs/{job['id']}?wait=600"))
            ok(server.client.get("/models"))
        predict(server)
        stayer = stayer.dup()
    wait_until(lambda: counted(server, "/jobs/{id}", 499) == 29, "the waiters to leave", 20)
    ok(server.client.post(f"/jobs/{job['id']}/cancel"))
    with stayer:
        assert stayer.recv(10_000).startswith(b"HTTP/1.1 200")


def test_what_outlasts_a_shutdown_gets_a_503_and_the_server_exits(sqlite_url, start_server, model_file):
    server = start_server(sqlite_url, "--no-worker", shutdown_seconds=1)
    ok(server.client.post("/models/loans/import", content=model_file), 201)
    with ThreadPoolExecutor(1) as pool, frozen_helpers(server) as frozen:
        asking = pool.submit(server.client.post, "/predict/batch", json=batch(100))
        predict(server)
        server.process.terminate()
        assert refused(asking.result(), 503)["code"] == "stopping"
        assert server.process.wait(60) == 0
    assert not psutil.wait_procs(frozen, 20)[1]
