import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.client import new_name, ok, refused, train, upload
from tests.processes import wait_until
from tests.service.ledger.steps import application, batch, logged


def with_key(key=None):
    return {"Idempotency-Key": key or new_name()}


@pytest.mark.parametrize("route", ["/predict", "/explain", "/predict/batch", "/explain/batch"])
def test_a_retry_gets_the_first_answer_byte_for_byte(each_api, install, route):
    model, key = install(each_api), with_key()
    body = batch(model, "a", None, "c") if "batch" in route else application(model, "a", home="tent", extra=0.1)
    first = each_api.post(route, json=body, headers=key)
    again = each_api.post(route, content=json.dumps(body, sort_keys=True, indent=2), headers=key)
    assert ok(first) and again.content == first.content
    assert len(logged(each_api, model=model)) == (3 if "batch" in route else 1)


def test_a_key_used_for_anything_else_is_refused_and_changes_nothing(each_api, install):
    model, key = install(each_api), with_key()
    ok(each_api.post("/predict", json=application(model, "a", flag=1), headers=key))
    for route, body in [
        ("/predict", application(model, "b", flag=1)),
        ("/predict", application(model, "a", flag=True)),
        ("/predict", application(model, "a", flag=1, income="plenty")),
        ("/predict", application(model, "a", flag=1, record=False)),
        ("/predict", application(f"{model}@1", "a", flag=1)),
        ("/explain", application(model, "a", flag=1)),
        ("/predict/batch", batch(model, "a")),
    ]:
        assert refused(each_api.post(route, json=body, headers=key), 422)["code"] == "idempotency_key_reused"
    refused(each_api.post("/predict", json=application(model), headers=with_key("k" * 256)), 422, "255")
    assert len(logged(each_api, model=model)) == 1


def test_neither_a_failure_nor_a_what_if_uses_a_key_up(api, install):
    model, key = install(api), with_key()
    refused(api.post("/predict", json=application(model, income="plenty"), headers=key), 422, "income")
    ok(api.post("/predict", json=application(model, record=False), headers=key))
    assert ok(api.post("/predict", json=application(model), headers=key))["decision_id"]


def test_a_retry_survives_a_promotion_to_a_version_with_other_features(api, install):
    model, key = install(api), with_key()
    first = ok(api.post("/predict", json=application(model), headers=key))
    train(api, upload(api, b"x,y\n" + b"1,a\n2,b\n" * 5), "y", model, params={}, promote=True)
    wait_until(lambda: api.post("/predict", json=application(model)).status_code == 422, "the promotion")
    assert ok(api.post("/predict", json=application(model), headers=key)) == first


def test_retries_that_race_across_processes_make_one_decision(start_server, database_url, install):
    clients = [start_server(database_url, "--no-worker").client for _ in range(2)]
    model = install(clients[0])

    def attempt(number):
        request = number // 8
        body = batch(model, f"{request}a", f"{request}b")
        return clients[number % 2].post("/predict/batch", json=body, headers=with_key(f"key {request}"))

    with ThreadPoolExecutor(24) as pool:
        answers = [json.dumps(ok(response)) for response in pool.map(attempt, range(240))]
    assert len(set(answers)) == 30
    report = ok(clients[1].get("/decisions/verify"))
    assert (report["valid"], report["checked"]) == (True, 60)
