"""The OpenAPI document, and the standard clients that are built from it."""

import io
import json
import re
import subprocess
import sys
from importlib import import_module

import pytest
from jsonschema_rs import Draft202012Validator

from tests.client import ok
from tests.traffic import FEATURES, small_loans
from whytree.service.examples import DEMO_DATASET, EXAMPLE_FEATURES
from whytree.service.kit.jobs.kinds import QUEUES


def operations(document):
    return [(method, path, each) for path, item in document["paths"].items() for method, each in item.items()]


def test_the_committed_document_is_current(api, pytestconfig):
    committed = json.loads((pytestconfig.rootpath / "docs" / "openapi.json").read_text())
    assert ok(api.get("/openapi.json")) == committed, "run: make reference"


def test_every_operation_has_its_own_id_a_tag_a_description_and_problem_errors(api):
    found = operations(ok(api.get("/openapi.json")))
    assert len({each["operationId"] for _, _, each in found}) == len(found) > 40
    for _, path, each in found:
        assert re.fullmatch(r"[a-z0-9_]+", each["operationId"]) and len(each["tags"]) == 1, path
        assert not each["description"].startswith("Roles:"), path
        assert list(each["responses"]["4XX"]["content"]) == ["application/problem+json"]


def test_schemas_have_names_that_a_generated_client_can_keep(api):
    """Two classes of one name, or an unnamed generic, get a name made of module paths or types."""
    assert [name for name in ok(api.get("/openapi.json"))["components"]["schemas"] if "__" in name] == []


def test_the_docs_page_loads_everything_from_this_server(api):
    page = api.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(links) == 3 and "http" not in page and '"validatorUrl": null' in page
    assert [api.get(link).status_code for link in links] == [200] * 3


@pytest.mark.slow
def test_a_generated_client_runs_the_main_job(sqlite_server, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    (tmp_path / "openapi.json").write_bytes(sqlite_server.client.get("/openapi.json").content)
    generate = "generate --path openapi.json --config config.json --meta none --output-path generated --fail-on-warning"
    subprocess.run([sys.executable, "-m", "openapi_python_client", *generate.split()], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    models, types = import_module("generated.models"), import_module("generated.types")
    client = import_module("generated").Client(sqlite_server.url, timeout=330, httpx_args={"trust_env": False})

    def call(operation, *path, **arguments):
        return import_module(f"generated.api.{operation}").sync(*path, client=client, **arguments)

    file = types.File(io.BytesIO(small_loans()), "loans.csv", "text/csv")
    dataset = call("datasets.create_dataset", body=models.CreateDatasetFilesBody(file=file))
    assert dataset.rows == 200
    request = models.TrainRequest(model="generated", dataset=dataset.id, target="status", favorable="repaid")
    job = call("training.train_model", body=request, wait=300)
    assert job.status == "succeeded"
    assert call("models.get_version", "generated", job.result["version"]).leaves >= 2
    applicant = models.DecisionRequest.from_dict({"model": "generated", "features": FEATURES})
    decision = call("decisions.predict_one", body=applicant)
    assert (decision.prediction, decision.favorable, decision.path[0].feature) == ("defaulted", False, "income")
    assert call("decisions.explain_one", body=applicant).reasons[0].feature == "income"
    assert call("decisions.get_decision", decision.decision_id).prediction == "defaulted"
    problem = call("jobs.get_job", "absent")
    assert isinstance(problem, models.ProblemDetails) and problem.code == "unknown_job"


def example_request(document, path, operation):
    """What /docs fills in for an operation, as arguments for httpx. None if it needs an ID from an earlier answer."""
    parts = {each["name"]: each.get("example") for each in operation.get("parameters", []) if each["required"]}
    if None in parts.values() or path in ("/outcomes", "/models/{name}/import"):
        return None
    request = {"url": path.format_map(parts)}
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        if media_type == "application/json":
            schema = document["components"]["schemas"].get(content["schema"].get("$ref", "").rpartition("/")[2])
            request["json"] = content.get("example") or (schema or content["schema"])["examples"][0]
        elif "example" in content:
            request["content"] = content["example"]
    return request


def conforming(document, method, path, answer):
    """Assert a success of a documented status and type, within its schema."""
    assert answer.is_success, (method, path, answer.text)
    content = document["paths"][path][method]["responses"][str(answer.status_code)].get("content")
    if content:
        media_type = answer.headers["content-type"].partition(";")[0]
        schema = content[media_type].get("schema", {}) | {"components": document["components"]}
        if media_type == "application/json":
            Draft202012Validator(schema).validate(answer.json())
    return answer


def test_the_examples_run_against_the_demo_and_answer_within_their_schemas(copy_of_demo, start_server):
    """Generated requests seldom get as far as a decision or a finished audit, so those answers are checked here."""
    api = start_server(copy_of_demo()).client
    document = ok(api.get("/openapi.json"))
    jobs = []
    for method, path, each in operations(document):
        if request := example_request(document, path, each):
            answer = conforming(document, method, path, api.request(method, **request))
            if answer.status_code == 202:  # a later example may need what this job makes
                jobs.append(ok(api.get(answer.headers["location"], params={"wait": 300})))
    assert {job["kind"]: job["error"] or job["status"] for job in jobs} == dict.fromkeys(QUEUES, "succeeded")

    made = {kind: ok(api.get(f"/{kind}"))["items"][0]["id"] for kind in ("audits", "evaluations", "scorings", "jobs")}
    decision = ok(api.post("/predict", json={"model": "loans", "features": EXAMPLE_FEATURES}))["decision_id"]
    conforming(
        document, "post", "/outcomes", api.post("/outcomes", json={"decision_id": decision, "outcome": "repaid"})
    )
    review = api.post(f"/decisions/{decision}/review", json={"favorable": False, "reason": "Upheld"})
    conforming(document, "post", "/decisions/{decision_id}/review", review)
    for method, path, _ in operations(document):
        if method == "get" and (kind := path.split("/")[1]) in (*made, "decisions"):
            conforming(document, method, path, api.get(path.format(id=made.get(kind), decision_id=decision)))


def test_schemathesis_finds_no_server_error_and_no_answer_outside_its_schema(
    database_url, copy_of_demo, start_server, tmp_path
):
    url = copy_of_demo() if database_url.startswith("sqlite") else database_url
    demo_server = start_server(url, "--demo", "--no-worker")
    # Without a real model and data set, most requests would end at a 404. With no worker, a wait would never end.
    fixed = {"query.wait": 0, "path.name": "loans", "path.version": 1, "body.model": "loans"}
    fixed |= {"body.dataset": DEMO_DATASET, "body.target": "status", "body.attribute": "sex"}
    lines = [f'"{name}" = {json.dumps(value)}' for name, value in fixed.items()]
    (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = f"--checks {checks} --phases examples,fuzzing --max-examples 10 --seed 1 --generation-database none"
    options += " --request-timeout 120"  # the first heavy request starts a helper process
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{demo_server.url}/openapi.json", *options.split()]
    run = subprocess.run([*command, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"Tested: (\d+)", run.stdout)[1]) > 40
