"""Real clients' ways of speaking HTTP, and clients that stall."""

import http.client
import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from tests.client import ok
from tests.processes import wait_until
from tests.traffic import FEATURES, small_model

JAVA_CLIENT = """
import java.net.URI;
import java.net.http.*;

public class Ask {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        var request = HttpRequest.newBuilder(URI.create(arguments[0]));
        var whole = HttpRequest.BodyPublishers.ofString(arguments[1]);
        for (var body : java.util.List.of(whole, HttpRequest.BodyPublishers.fromPublisher(whole), whole))
            System.out.println(client.send(request.POST(body).build(), HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""


@pytest.mark.parametrize("program", ["curl", "java"])
def test_a_client_that_offers_http_2_gets_its_decisions(sqlite_server, api, program, tmp_path):
    """Each asks three times on one connection, and Java's second body comes in chunks."""
    if not shutil.which({"java": "javac"}.get(program, program)):
        pytest.skip(f"needs {program}")
    url, body = f"{sqlite_server.url}/predict", json.dumps({"model": small_model(api), "features": FEATURES})
    (tmp_path / "Ask.java").write_text(JAVA_CLIENT)
    arguments = {
        "curl": ["--http2", "--noproxy", "*", "-w", "\n", "-d", body, url, url, url],
        "java": ["Ask.java", url, body],
    }
    run = subprocess.run([program, *arguments[program]], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [json.loads(line).get("prediction") for line in run.stdout.splitlines()] == ["defaulted"] * 3, run.stdout


@pytest.mark.parametrize("route", ["/health/live", "/health/ready", "/v2/health/ready", "/models", "/console/models"])
def test_head_answers_as_get_does_without_the_body(api, route):
    head, get = api.head(route), api.get(route)
    assert (head.status_code, head.content, head.headers["content-type"]) == (200, b"", get.headers["content-type"])


def test_a_client_that_stalls_is_dropped_but_one_that_waits_is_not(sqlite_url, start_server):
    server = start_server(sqlite_url, "--no-worker", client_timeout_seconds=0.5)
    dataset = ok(server.client.post("/datasets", content="x,y\n1,a\n2,b\n3,a\n4,b\n" + "5,a\n6,b\n" * 20), 201)
    beginnings = [b"", b"POST /predict HTTP/1.1\r\nHo", b"POST /predict HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"]
    unread = b"GET /docs/static/swagger-ui-bundle.js HTTP/1.1\r\n\r\n" * 20
    clients = [socket.create_connection(("127.0.0.1", server.port), timeout=20) for _ in range(4)]
    for client, beginning in zip(clients, [*beginnings, unread], strict=True):
        client.sendall(beginning)
    ok(server.client.post("/train?wait=3", json={"model": "m", "dataset": dataset["id"], "target": "y"}), 202)
    for client in clients:
        received = 0
        with client, suppress(ConnectionResetError):
            while data := client.recv(2**20):
                received += len(data)
        assert received < 15 * 2**20


def test_a_draining_server_with_several_processes_refuses_new_connections(sqlite_url, start_server):
    """One that accepted them would leave them to wait, and then reset them."""
    server = start_server(sqlite_url, "--no-worker", "--processes", "2")

    def is_refused():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as slow:
        slow.sendall(b"POST /predict HTTP/1.1\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n")
        assert slow.recv(1000).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        wait_until(is_refused, "the port to close", 15)
        slow.sendall(b"{}")
        assert slow.recv(1000).startswith(b"HTTP/1.1 422")
    assert server.process.wait(60) == 0


@pytest.mark.parametrize("processes", ["1", "2"])
def test_a_draining_server_answers_or_refuses_every_connection_and_resets_none(sqlite_url, start_server, processes):
    server = start_server(sqlite_url, "--no-worker", "--processes", processes)
    answered = []

    def ask_until_refused(_):
        with suppress(ConnectionRefusedError):
            while True:
                with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as client:
                    client.request("GET", "/health/live")
                    answered.append(client.getresponse().status)

    with ThreadPoolExecutor(32) as pool:
        clients = pool.map(ask_until_refused, range(32))
        wait_until(lambda: len(answered) > 100, "traffic")
        server.process.terminate()
        list(clients)
    assert set(answered) == {200} and server.process.wait(60) == 0
