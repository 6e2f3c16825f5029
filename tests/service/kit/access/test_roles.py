"""Every route, with every role and with no key."""

import re
from itertools import product
from pathlib import Path

import httpx
import pytest
from fastapi.routing import APIRoute, iter_route_contexts

from tests.client import new_name, ok, refused, train, upload
from tests.processes import Server, run_command, wait_until
from tests.traffic import training_body
from whytree.service.app.factory import create_app
from whytree.service.demo import install_demo
from whytree.service.examples import DEMO_DATASET, EXAMPLE_FEATURES
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.access.keys import create_key
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.settings import Settings
from whytree.service.web.gateway.endpoints import Endpoints

pytestmark = pytest.mark.slow

ROLES = ("admin", "scorer", "auditor", "reviewer", "modeller", "approver")

# The policy, written apart from the routes. Whatever is not here is for admins, or for auditors too if it is a GET.
PUBLIC = {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready", "/docs", "/docs/oauth2-redirect"}
FOR_SCORERS = re.compile(
    r"POST /(predict|explain)(/batch)?|POST /outcomes|GET /decisions(/changes|/\{\w+\}(/notice)?)?|\w+ /v2.*"
)
FOR_REVIEWERS = re.compile(r"GET /decisions(/\{\w+\})?|POST /decisions/\{\w+\}/review")
FOR_AUDITORS = re.compile(
    r"GET .*|POST /(predict|explain)(/batch)?|POST /(audits|evaluations|comparisons|scorings)|POST /jobs/\{id\}/cancel"
    r"|POST /v2/.*"
)
FOR_MODELLERS = re.compile(
    r"POST /(datasets|train|alternatives)|POST /models/.*/(import|revise|edit|promotions)|POST /promotions/.*/withdraw"
)
FOR_APPROVERS = re.compile(r"PUT /models/.*/aliases/.*|POST /promotions/.*/(approve|reject)")


def routes(*, console):
    for route in iter_route_contexts(create_app().routes):
        if isinstance(route.original_route, APIRoute) and console == (".console" in route.endpoint.__module__):
            yield from ((method, route.path_format) for method in route.methods)


def address(path):
    return re.sub(r"\{\w+\}", "1", path)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    """A server's client, and a key for each role."""
    folder = tmp_path_factory.mktemp("roles")
    ctx = Context(Settings(database_url=f"sqlite:///{folder}/whytree.db"))
    upgrade(ctx.db)
    install_demo(ctx)
    keys = {role: create_key(ctx, f"the-{role}", role, ANONYMOUS) for role in ROLES}
    with Server(ctx.db.url, folder, "--no-worker") as server:
        yield server.client, keys


def test_every_api_route_admits_exactly_its_roles(closed):
    api, keys = closed
    callers = {"nobody": {}, "stranger": bearer("wt_" + "0" * 64)} | {role: bearer(keys[role]) for role in ROLES}
    walked, wrong = list(routes(console=False)), []
    for method, path in walked:
        expected = {"nobody": 401, "stranger": 401, "admin": None}
        expected["scorer"] = None if FOR_SCORERS.fullmatch(f"{method} {path}") else 403
        expected["auditor"] = None if FOR_AUDITORS.fullmatch(f"{method} {path}") else 403
        expected["reviewer"] = None if FOR_REVIEWERS.fullmatch(f"{method} {path}") else 403
        for role, own in (("modeller", FOR_MODELLERS), ("approver", FOR_APPROVERS)):
            expected[role] = None if own.fullmatch(f"{method} {path}") else expected["auditor"]
        target = address(path) + "?reference=1" * (path == "/decisions")
        for caller, headers in callers.items():
            # The body is broken: who is calling must be settled before it is looked at.
            response = api.request(method, target, headers=headers, content=None if method == "GET" else b"{")
            refusal = response.status_code if response.status_code in (401, 403) else None
            if refusal != (None if path in PUBLIC else expected[caller]) or response.status_code >= 500:
                wrong.append((method, path, caller, response.status_code))
    assert len(walked) > 40 and wrong == []


@pytest.mark.parametrize("role", ["auditor", "modeller", "approver"])
def test_a_reader_can_record_a_decision_by_no_route(closed, role):
    api, keys = closed
    one, batch = {"features": EXAMPLE_FEATURES}, {"rows": [{"features": EXAMPLE_FEATURES}]}
    scoring = {"dataset": DEMO_DATASET, "record": True, "applicant_id_column": "age"}
    bodies = {"/predict": one, "/explain": one, "/predict/batch": batch, "/explain/batch": batch, "/scorings": scoring}
    requests = {path: {"model": "loans", **body} for path, body in bodies.items()}
    infer = ok(api.get("/openapi.json"))["paths"]["/v2/models/{name}/infer"]["post"]["requestBody"]["content"]
    requests["/v2/models/loans/infer"] = infer["application/json"]["schema"]["examples"][0]
    for path, body in requests.items():
        refused(api.post(path, json=body, headers=bearer(keys[role])), 403)
    assert ok(api.get("/decisions", params={"model": "loans"}, headers=bearer(keys["auditor"])))["items"] == []


def test_a_scorer_is_not_told_of_the_protected_groups_in_a_leaf(closed):
    api, keys = closed
    body = {"model": "loans", "features": EXAMPLE_FEATURES}
    for role, told in (("scorer", False), ("admin", True)):
        headers = bearer(keys[role])
        retried = headers | {"Idempotency-Key": "groups"}
        answers = [ok(api.post("/explain", json=body, headers=retried)) for _ in range(2)]
        batch = {"model": "loans", "rows": [{"features": EXAMPLE_FEATURES}]}
        answers += ok(api.post("/explain/batch", json=batch, headers=headers))["results"]
        address = f"/decisions/{answers[0]['decision_id']}"
        answers.append(ok(api.get(address, headers=headers)))
        assert [bool(answer["fairness"]["groups"]) for answer in answers] == [told] * 4
        assert ok(api.get(address, headers=bearer(keys["auditor"])))["fairness"]["groups"]


def test_a_reviewer_finds_single_applications_and_sees_no_protected_attribute(closed):
    api, keys = closed
    recorded = {"sex": "female", "age": 34, "Sex": "female", "p_black": 0.93, "notes": {"is_pregnant": True}}
    body = {"model": "loans", "reference": "appeal", "features": EXAMPLE_FEATURES | recorded}
    id, own = (
        ok(api.post("/predict", json=body, headers=bearer(keys["scorer"])))["decision_id"],
        bearer(keys["reviewer"]),
    )
    (found,) = ok(api.get("/decisions?reference=appeal", headers=own))["items"]
    reviewed = ok(api.post(f"/decisions/{id}/review", json={"favorable": True, "reason": "Collateral"}, headers=own))
    for seen in (found, reviewed, ok(api.get(f"/decisions/{id}", headers=own))):
        assert (seen["features"], seen["warnings"]) == (EXAMPLE_FEATURES, [])
    assert (reviewed["review"]["reviewer"], reviewed["fairness"]["groups"]) == ("the-reviewer", [])
    for search in ("", "?model=loans", "?reviewed=false", "?action=refer&format=csv", "?action=refer&format=parquet"):
        refused(api.get(f"/decisions{search}", headers=own), 403)


@pytest.mark.parametrize("family", ["tree", "scorecard"])
def test_no_route_or_page_shows_a_reviewer_a_protected_value_that_a_version_decides_on(api, closed, family):
    # One is named as protected, one has a name that says so, one has values that do, and one gives the first away.
    rows = product(["elder", "youth"], ["quaker", "jain"], ["female", "male"], range(1000, 7000, 200))
    lines = [
        f"{cohort},{religion},{kind},born {cohort},{income},"
        f"{income + 1500 * ((cohort == 'elder') + (kind == 'male')) > 5000}"
        for cohort, religion, kind, income in rows
    ]
    dataset = upload(api, "\n".join(["cohort,religion,kind,era,income,repaid", *lines * 3]).encode())
    rich = {"feature": "income", "operator": ">", "operand": 6000}
    rules = [
        {
            "name": "rich jain",
            "action": "decline",
            "overridable": False,
            "when": [rich, {"feature": "religion", "operator": "in", "operand": ["jain"]}],
        },
        {"name": "rich", "action": "refer", "when": [rich]},
        {"name": "youth", "action": "refer", "when": [{"feature": "cohort", "operator": "in", "operand": ["youth"]}]},
    ]
    size = {"params": {"max_depth": 4}} if family == "tree" else {"tune": {"max_splits": 8}}
    roles = {"features": ["cohort", "religion", "kind", "era", "income"], "protected": ["cohort"], "favorable": True}
    model = train(api, dataset, "repaid", family=family, rules=rules, **roles, **size)["model"]

    server, keys = closed
    exported = api.get(f"/models/{model}/versions/1/export").content
    ok(server.post(f"/models/{model}/import?promote=true", content=exported, headers=bearer(keys["admin"])), 201)
    secrets = re.compile("elder|youth|quaker|jain|female|p_black", re.IGNORECASE)
    with httpx.Client(base_url=server.base_url, headers=bearer(keys["reviewer"]), trust_env=False) as reviewer:
        assert reviewer.post("/console/sign-in", data={"key": keys["reviewer"]}).is_redirect
        for cohort, religion, income in product(["youth", "elderly"], ["quaker", "jain"], [1200, 6600]):
            features = {"cohort": cohort, "religion": religion, "kind": "female", "income": income, "p_black": 0.9}
            features["era"] = f"born {cohort}"
            body = {"model": model, "reference": new_name(), "features": features}
            id = ok(server.post("/predict", json=body, headers=bearer(keys["scorer"])))["decision_id"]
            assert secrets.search(server.get(f"/decisions/{id}", headers=bearer(keys["auditor"])).text)
            seen = [
                reviewer.get(path.format(id=id, decision_id=id), params=query)
                for method, path in [*routes(console=False), *routes(console=True)]
                if method == "GET" and re.search("decision|review", path)
                for query in ({}, {"reference": body["reference"]})
            ]
            approval = {"favorable": True, "reason": "Collateral"}
            if is_final := religion == "jain" and income > 6000:
                refusal = refused(reviewer.post(f"/decisions/{id}/review", json=approval), 409, "not shown")
                assert not secrets.search(refusal["detail"])
            seen.append(reviewer.post(f"/decisions/{id}/review", json=approval | {"favorable": not is_final}))
            shown = [response for response in seen if response.status_code == 200]
            assert len(shown) >= 6 and [each.url.path for each in shown if secrets.search(each.text)] == []
            decision = ok(seen[-1])
            assert decision["features"] == {"income": income}
            assert decision["rules_hit"] == ["rich"] * (income > 6000)
            codes = [warning["code"] for warning in decision["warnings"]]
            assert codes == ["refer_rule"] * (income > 6000) + ["protected_withheld"]
            page = reviewer.get(f"/console/decisions/{id}").text
            assert not re.search("alone fix the answer|No value could change|has no split", page)
            full = ok(server.get(f"/decisions/{id}", headers=bearer(keys["auditor"])))
            if full["contributions"].keys() - {"income"}:  # the score less the other parts would be the hidden one
                parts = [decision[name] for name in ("baseline", "contributions", "parts")]
                parts += [step["probabilities"] for step in decision["path"]]
                parts += [each["impact"] for each in decision["reasons"] + decision["adverse_factors"]]
                assert not any(parts) and "How the score adds up" not in page


def test_a_scorer_learns_nothing_of_a_data_set_by_reporting_outcomes(closed):
    api, keys = closed
    attempts = [
        {"dataset": DEMO_DATASET},
        {"dataset": DEMO_DATASET, "outcome_column": "sex"},
        {"dataset": DEMO_DATASET, "outcome_column": "absent", "dry_run": True},
        {"dataset": DEMO_DATASET, "reference_column": "income", "outcome_column": "status"},
        {"dataset": "absent"},
    ]
    answers = [refused(api.post("/outcomes", json=body, headers=bearer(keys["scorer"])), 403) for body in attempts]
    assert all(answer == answers[0] for answer in answers)


def test_no_console_page_opens_without_a_key(closed):
    api, _ = closed
    walked = [(method, path) for method, path in routes(console=True) if not re.search("sign-(in|out)|static", path)]
    assert len(walked) > 9
    for method, path in walked:
        response = api.request(method, address(path))
        sent_to_sign_in = response.is_redirect and "sign-in" in response.headers["location"]
        assert sent_to_sign_in or response.status_code == 401, (method, path, response.status_code)


def test_only_the_api_docs_and_static_files_are_served_outside_the_routes():
    others = [
        route for route in iter_route_contexts(create_app().routes) if not isinstance(route.original_route, APIRoute)
    ]
    assert {route.path for route in others if "static" not in route.path} == {"/openapi.json"}


def test_a_route_that_names_no_role_is_for_admins_alone():
    app = create_app()
    app.get("/forgotten")(lambda: None)
    assert Endpoints(app).find("GET", "/forgotten").roles == ()


def test_refusals_say_what_is_needed(closed):
    api, keys = closed
    response = api.get("/models")
    refused(response, 401, "Authorization: Bearer KEY")
    assert response.headers["www-authenticate"] == "Bearer"
    refused(api.get("/models", headers=bearer(keys["scorer"])), 403, "admin or auditor", "scorer")
    refused(api.get("/models", headers={"Authorization": keys["admin"]}), 401, "Bearer")
    ok(api.get("/models", headers={"Authorization": f"bearer {keys['auditor']}", "Host": "any.example"}))


def test_an_auditor_cannot_cancel_anothers_job(closed):
    api, keys = closed
    api.headers.update(bearer(keys["admin"]))
    try:
        job = ok(api.post("/train", json=training_body(api, "loans")), 202)
        assert job["created_by"] == "the-admin"
        refused(api.post(f"/jobs/{job['id']}/cancel", headers=bearer(keys["auditor"])), 403, "started")
        assert ok(api.get(f"/jobs/{job['id']}"))["status"] == "queued"
    finally:
        del api.headers["Authorization"]


def test_a_keys_life(sqlite_url, start_server):
    def keys(*arguments):
        return run_command(sqlite_url, "keys", *arguments)

    server = start_server(sqlite_url, "--no-worker")
    api = server.client
    ok(api.get("/models"))
    (key,) = keys("create", "--name", "loan backend", "--role", "admin").stdout.splitlines()
    (made,) = ok(api.get("/events", headers=bearer(key)))["items"]
    assert (made["action"], made["subject"], made["created_by"][:4]) == ("key_created", "loan backend", "cli:")
    refused(api.get("/models"), 401)

    again = keys("create", "--name", "loan backend", "--role", "scorer")
    assert (again.returncode, again.stdout) == (1, "") and "new name" in again.stderr
    assert "Did you mean 'loan backend'" in keys("revoke", "loan-backend").stderr
    assert keys("revoke", "loan backend").returncode == 0
    wait_until(lambda: api.get("/models", headers=bearer(key)).status_code == 401, "the revocation")
    (row,) = keys("list").stdout.splitlines()[1:]
    assert "loan backend" in row and row.split()[-2].endswith("Z") and row.endswith(" -")

    server.stop()
    server.start()
    refused(api.get("/models"), 401)  # revoking the last key does not reopen the server
    for file in Path(sqlite_url.removeprefix("sqlite:///")).parent.iterdir():  # the database, and the log
        assert key.encode() not in file.read_bytes()
