"""What the gateway does for every route: errors, limits, other sites' pages, and logs."""

import json
import socket

import pytest

from tests.client import ok, refused
from tests.processes import run_command, wait_until
from tests.traffic import FEATURES, small_loans, small_model

JSON_ROUTES = ["/train", "/predict", "/explain", "/predict/batch", "/audits", "/scorings", "/outcomes"]


def test_an_unknown_address_and_a_wrong_method_say_what_to_do(api):
    refused(api.get("/prediction"), 404, "/prediction", "/docs")
    response = api.get("/predict")
    refused(response, 405, "takes POST")
    assert response.headers["allow"] == "POST"
    assert api.put("/datasets").headers["allow"] == "GET, POST"


def test_unknown_and_repeated_query_options_are_refused(api):
    assert refused(api.get("/jobs?limt=5"), 422, "Did you mean limit?")["field"] == "limt"
    refused(api.post("/predict?record=false", json={}), 422, "?record is not an option")
    refused(api.get("/jobs?limit=1&limit=2"), 422, "more than once")
    ok(api.post("/datasets?categorical=income&categorical=home", content=small_loans()), 201)


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"params": {"max_dept": 3}}, "params.max_dept", "Did you mean max_depth?"),
        ({"tune": {"max_leafs": 3}}, "tune.max_leafs", "Did you mean max_leaves?"),
        ({"params": {"max_depth": "deep"}}, "params.max_depth", "must be a whole number"),
        ({"target": None}, "target", "must be text"),
        ({"features": "income"}, "features", "must be a list"),
        ({"features": [1]}, "features[0]", "must be text"),
        ({"task": "ranking"}, "task", "'classification' or 'regression'"),
        ({"test_fraction": float("nan")}, "test_fraction", "finite"),
        ({"seed": 10**30}, "seed", "less than"),
    ],
)
def test_a_mistake_in_a_body_names_its_field(api, change, field, words):
    body = {"model": "loans", "dataset": "any", "target": "status"} | change
    assert refused(api.post("/train", content=json.dumps(body)), 422, field, words)["field"] == field


def test_a_missing_body_and_missing_fields_are_named(api):
    refused(api.post("/train"), 422, "The body is required")
    refused(api.post("/train", json={"model": "loans"}), 422, "dataset is required", "target is required")


HOSTILE = {
    "cut short": b'{"model": ',
    "not UTF-8": b'{"model": "\xff"}',
    "not an object": b"[1, 2]",
    "deep lists": b'{"model": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    "deep objects": b'{"features":' * 900 + b"1" + b"}" * 900,
    "NaN": b'{"model": "MODEL", "features": {"income": NaN, "home": "rent"}}',
    "infinite": b'{"model": "MODEL", "features": {"income": 1e999, "home": "rent"}}',
    "400 digits": b'{"model": "MODEL", "features": {"home": "rent", "income": ' + b"9" * 400 + b"}}",
    "a million digits": b'{"model": "MODEL", "features": {"home": "rent", "income": ' + b"9" * 10**6 + b"}}",
    "NUL in a name": rb'{"model": "a\u0000b", "dataset": "a\u0000", "target": "t", "features": {}}',
    "NUL in a value": rb'{"model": "MODEL", "features": {"income": 1, "home": "a\u0000"}}',
    "NUL in an ID": rb'{"model": "MODEL", "applicant_id": "\u0000", "features": {"income": 1, "home": "rent"}}',
    "surrogate in a value": rb'{"model": "MODEL", "features": {"income": 1, "home": "\ud800"}}',
    "surrogate in a key": rb'{"model": "MODEL", "\udc00": 1}',
}


def test_hostile_bodies_get_a_4xx_and_record_nothing(each_api):
    model = small_model(each_api)
    for name, body in HOSTILE.items():
        for route in JSON_ROUTES:
            response = each_api.post(route, content=body.replace(b"MODEL", model.encode()))
            assert 400 <= response.status_code < 500, (name, route, response.text)
            assert len(refused(response, response.status_code)["detail"]) < 1500, (name, route)
    assert ok(each_api.get("/decisions", params={"model": model}))["items"] == []


@pytest.mark.parametrize(
    "address",
    [
        "/jobs/a%00b",
        "/datasets/%00",
        "/models/%00/versions",
        "/decisions?applicant_id=%00",
        "/decisions/%ED%A0%80",
        "/jobs?cursor=%ED%A0%80",
        "/jobs?limit=" + "9" * 5000,
        "/jobs/x?wait=nan",
        "/models/loans/versions/" + "9" * 30,
    ],
    ids=lambda address: address[:30],
)
def test_hostile_addresses_get_a_4xx(each_api, address):
    response = each_api.get(address)
    assert response.status_code in (404, 422), response.text
    refused(response, response.status_code)


def test_text_that_only_looks_like_a_nul_is_accepted(api):
    refused(api.post("/train", json={"model": "m", "dataset": "\\u0000", "target": "t"}), 404, "u0000")


@pytest.mark.parametrize("route", ["/predict", "/train"])
def test_an_oversized_body_is_refused_before_it_is_sent(sqlite_server, route):
    with socket.create_connection(("127.0.0.1", sqlite_server.port), timeout=60) as connection:
        connection.sendall(f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**10}\r\n\r\n".encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


def test_an_oversized_body_of_undeclared_length_is_refused(api):
    refused(api.post("/predict", content=(b" " * 2**20 for _ in range(17))), 413, "16,777,216 bytes")


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site", "Origin": "https://example.com"},
        {"Sec-Fetch-Site": "same-site"},  # another port of the same host
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
@pytest.mark.parametrize("route", ["/datasets", "/predict", "/jobs/any/cancel", "/"])
def test_another_sites_page_can_change_nothing(api, route, headers):
    assert refused(api.post(route, content=small_loans(), headers=headers), 403)["code"] == "cross_site"


def test_the_servers_own_pages_and_links_from_elsewhere_work(sqlite_server, api):
    ok(api.post("/datasets", content=small_loans(), headers={"Origin": sqlite_server.url}), 201)
    proxied = {"Origin": "https://example.com", "Sec-Fetch-Site": "same-origin"}
    ok(api.post("/datasets", content=small_loans(), headers=proxied), 201)
    ok(api.get("/jobs", headers={"Sec-Fetch-Site": "cross-site"}))


def test_a_server_with_no_keys_answers_only_to_names_that_cannot_be_rebound(sqlite_url, start_server):
    api = start_server(sqlite_url, "--no-worker", allowed_hosts="api, Scoring.example").client
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000", "api:8000", "scoring.example"):
        ok(api.get("/jobs", headers={"Host": host}))
    for host in ("example.com", "localhost.example.com:8000", "127.0.0.1.example.com"):
        rebound = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        for method, route in [("GET", "/decisions"), ("GET", "/"), ("POST", "/predict")]:
            refused(api.request(method, route, headers=rebound), 403, "WHYTREE_ALLOWED_HOSTS")


def test_a_server_with_no_keys_refuses_what_comes_through_nginx(sqlite_url, start_server, start_nginx):
    server = start_server(sqlite_url, "--no-worker", listen_without_keys=True)
    documented = start_nginx(server, https=True).client
    bare = start_nginx(server, location=f"proxy_pass {server.url};").client
    for proxy in (documented, bare):
        for route in ("/decisions", "/console/models"):
            assert refused(proxy.get(route, headers={"Host": "localhost"}), 403, "keys create")["code"] == "proxied"
        ok(proxy.get("/health/ready"))
    key = run_command(sqlite_url, "keys", "create", "--name", "ops", "--role", "admin").stdout.strip()
    wait_until(lambda: documented.get("/decisions").status_code == 401, "the key to take effect")
    for proxy in (documented, bare):
        ok(proxy.get("/decisions", headers={"Authorization": f"Bearer {key}"}))


def test_the_log_is_json_with_request_ids_and_nothing_about_applicants(sqlite_server, api):
    model = small_model(api)
    body = {"model": model, "applicant_id": "private-id", "features": FEATURES | {"home": "private-home"}}
    first = api.post("/predict", json=body)
    api.post("/predict", json=body | {"features": {"income": "private-income", "home": "rent"}})
    api.get("/decisions", params={"applicant_id": "private-id"})
    api.get("/private-address")
    forged = api.get("/jobs", headers={"X-Request-ID": '"private'})
    assert forged.headers["x-request-id"] not in ('"private', first.headers["x-request-id"])
    assert (
        api.get("/jobs/private-job", headers={"X-Request-ID": f"last-{model}"}).headers["x-request-id"]
        == f"last-{model}"
    )
    text = wait_until(lambda: f"last-{model}" in (text := sqlite_server.log.read_text()) and text, "the log")
    assert "private" not in text
    lines = [json.loads(line) for line in text.splitlines() if not line.startswith("whytree is at")]
    (line,) = [line for line in lines if line.get("request_id") == first.headers["x-request-id"]]
    assert (line["method"], line["route"], line["status"]) == ("POST", "/predict", 200)


def test_the_options_are_listed_once_for_many_unknown_ones(api):
    problem = refused(api.post("/predict", json={"model": "m", "income": 1, "home": 2}), 422, "home is not one either")
    assert problem["detail"].count("The options are") == 1
