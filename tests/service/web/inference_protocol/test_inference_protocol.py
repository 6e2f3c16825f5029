import json
import math
import struct
import uuid

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.client import ok, refused, train, upload

OUTPUTS = ["prediction", "probabilities", "favorable", "needs_review", "leaf", "decision_id", "action"]
APPLICANTS = [
    {"income": 20000, "ratio": 0.3, "home": "rent", "sex": "F"},
    {"income": 90000, "ratio": 0.1, "home": "own", "sex": "M"},
    {"income": None, "ratio": 0.2, "home": None, "sex": None},
    {"income": 70000, "ratio": 0.2, "home": "péniche", "sex": "F"},
]


@pytest.fixture(scope="module")
def dataset(api):
    lines = ["income,ratio,home,sex,status,bad,loss"]
    for n in range(120):
        income, ratio, home = 10000 * (n % 10 + 1), (0.1, 0.2, 0.4)[n % 3], ("own", "rent")[n // 30 % 2]
        good = ratio < 0.3 and (income > 50000 or home == "own")
        lines.append(
            f"{income},{ratio},{home},{'FM'[n // 60]},{'repaid' if good else 'défaut'},{int(not good)},{ratio}"
        )
    return upload(api, "\n".join(lines).encode())


def trained(api, dataset, target="status", **options):
    fixed = {"features": ["income", "ratio", "home"], "protected": ["sex"], "params": {"max_depth": 3}}
    return train(api, dataset, target, **{**fixed, "test_fraction": 0, **options})


@pytest.fixture(scope="module")
def model(api, dataset):
    return trained(api, dataset, favorable="repaid")["model"]


@pytest.fixture
def client(api):
    with triton.InferenceServerClient(api.base_url.netloc.decode()) as client:
        yield client


def tensor(name, array, **options):
    return triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, **options)


def tensors(applicants, shape=(-1,), **options):
    def array(name):
        values = [row[name] for row in applicants]
        if name in ("income", "ratio"):
            return np.array([math.nan if value is None else value for value in values], float)
        return np.array([value or "" for value in values], object)

    return [tensor(name, array(name).reshape(shape), **options) for name in applicants[0]]


def plain(result, name):
    return [value.decode() if isinstance(value, bytes) else value for value in result.as_numpy(name).tolist()]


def predicted(api, model, applicants=APPLICANTS):
    body = {"model": model, "record": False, "rows": [{"features": row} for row in applicants]}
    return ok(api.post("/predict/batch", json=body))["results"]


def test_tritons_client_finds_the_server_and_the_model(client, model):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready(model) and client.is_model_ready(model, "1")
    assert not client.is_model_ready(model, "2") and not client.is_model_ready("absent")
    metadata = client.get_model_metadata(model)
    assert metadata == client.get_model_metadata(model, "1")
    assert (metadata["name"], metadata["versions"]) == (model, ["1"])
    inputs = {each["name"]: each["datatype"] for each in metadata["inputs"]}
    assert inputs == {"income": "FP64", "ratio": "FP64", "home": "BYTES", "sex": "BYTES", "applicant_id": "BYTES"}
    assert [each["name"] for each in metadata["outputs"]] == OUTPUTS
    assert json.loads(metadata["outputs"][1]["parameters"]["classes"]) == ["défaut", "repaid"]


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize("binary", [True, False], ids=["defaults", "json"])
def test_answers_equal_those_of_predict(api, client, model, shape, binary):
    outputs = None if binary else [triton.InferRequestedOutput(name, binary_data=False) for name in OUTPUTS]
    result = client.infer(model, tensors(APPLICANTS, shape, binary_data=binary), outputs=outputs, request_id="r1")
    expected = predicted(api, model)
    for name in ("prediction", "favorable", "needs_review", "leaf"):
        assert plain(result, name) == [row[name] for row in expected]
    assert plain(result, "probabilities") == [list(row["probabilities"].values()) for row in expected]
    response = result.get_response()
    assert (response["id"], response["model_name"], response["model_version"]) == ("r1", model, "1")
    assert "unseen_missing" in {warning["code"] for warning in json.loads(response["parameters"]["warnings"])}


def test_decisions_are_recorded_with_their_applicants_unless_they_are_what_ifs(api, client, model):
    rows = [{**row, "applicant_id": f"Ä/{uuid.uuid4()}"} for row in APPLICANTS]
    assert plain(client.infer(model, tensors(rows), parameters={"record": False}), "decision_id") == [""] * 4
    ids = plain(client.infer(model, tensors(rows)), "decision_id")
    for row, features, decision_id in zip(rows, APPLICANTS, ids, strict=True):
        (stored,) = ok(api.get("/decisions", params={"applicant_id": row["applicant_id"]}))["items"]
        assert stored["decision_id"] == decision_id
        assert {name: None if value == "" else value for name, value in stored["features"].items()} == features


def test_a_retry_gets_the_first_decisions(client, model):
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    first, again = (plain(client.infer(model, tensors(APPLICANTS), headers=headers), "decision_id") for _ in "12")
    assert first == again


def test_versions_aliases_and_labels_of_each_type(api, dataset, client):
    model = trained(api, dataset, "bad")["model"]
    trained(api, dataset, "loss", model=model, task="regression")
    ok(api.put(f"/models/{model}/aliases/challenger", json={"version": 2}))
    for version, dtype, lacking in [("", np.int64, 2), ("2", np.float64, 3), ("challenger", np.float64, 3)]:
        result = client.infer(model, tensors(APPLICANTS), model_version=version)
        expected = predicted(api, f"{model}@{version or 1}")
        assert result.as_numpy("prediction").dtype == dtype
        assert plain(result, "prediction") == [row["prediction"] for row in expected]
        assert len(result.get_response()["outputs"]) == len(OUTPUTS) - lacking
        assert result.as_numpy("favorable") is None


def test_narrow_numbers_are_read_as_their_sender_wrote_them(api, client, model):
    row = [tensor("income", np.int32([90000])), tensor("ratio", np.float32([0.3])), *tensors([{"home": "own"}])]
    only_the_id = [triton.InferRequestedOutput("decision_id")]
    (decision_id,) = plain(client.infer(model, row, outputs=only_the_id), "decision_id")
    assert ok(api.get(f"/decisions/{decision_id}"))["features"] == {"income": 90000, "ratio": 0.3, "home": "own"}


def test_tritons_client_shows_why_a_request_was_refused(client, model):
    with pytest.raises(InferenceServerException) as refusal:
        client.infer(model, tensors(APPLICANTS)[1:])
    assert refusal.value.status() == "422"
    assert refusal.value.message().startswith("rows[0].features lacks 'income'")
    with pytest.raises(InferenceServerException, match="Turn off compression"):
        client.infer(model, tensors(APPLICANTS), request_compression_algorithm="gzip")


def test_the_documented_example_runs_against_the_demo(start_server, copy_of_demo, pytestconfig):
    server = start_server(copy_of_demo(), "--no-worker")
    page = (pytestconfig.rootpath / "docs/reference/inference-protocol.md").read_text(encoding="utf-8")
    example, names = page.split("```python")[1].split("```")[0], {}
    exec(example.replace(":8000", f":{server.port}"), names)
    (decision_id,) = plain(names["result"], "decision_id")
    stored = ok(server.client.get(f"/decisions/{decision_id}"))
    assert (stored["applicant_id"], stored["prediction"]) == ("A-17", "defaulted")


def json_input(name, data, datatype="FP64", **more):
    return {"name": name, "shape": [len(data)], "datatype": datatype, "data": data, **more}


def binary_input(name, datatype, size, rows=1):
    return {"name": name, "shape": [rows], "datatype": datatype, "parameters": {"binary_data_size": size}}


INCOME, OTHERS = json_input("income", [1]), [json_input("ratio", [0.1]), json_input("home", ["own"], "BYTES")]


def test_json_data_may_be_nested_or_null(api, model):
    inputs = [json_input("income", [[None]], shape=[1, 1]), *OTHERS]
    answer = ok(api.post(f"/v2/models/{model}/infer", json={"inputs": inputs, "outputs": [{"name": "needs_review"}]}))
    assert answer["outputs"] == [{"name": "needs_review", "datatype": "BOOL", "shape": [1], "data": [True]}]


@pytest.mark.parametrize(
    ("first", "more", "binary", "words"),
    [
        (json_input("income", [1, 2]), {}, b"", "'income' has 2 rows"),
        (json_input("income", [1, 2], shape=[1, 2]), {}, b"", "one input a feature"),
        (json_input("income", [1, 2], shape=[1]), {}, b"", "has 2 elements"),
        (json_input("income", ["1"]), {}, b"", "must be a number"),
        (json_input("income", [{"a": 1}]), {}, b"", "must be a number"),
        (json_input("income", ["lots"], "BYTES"), {}, b"", "rows[0].features.income"),
        (json_input("income", [1], "FP128"), {}, b"", "inputs[0].datatype"),
        (json_input("income", [10**30], "INT64"), {}, b"", "must lie from"),
        (json_input("ratio", [1]), {}, b"", "given twice"),
        ({"name": "income", "shape": [1], "datatype": "FP64"}, {}, b"", "either data or"),
        (INCOME, {"outputs": [{"name": "predictions"}]}, b"", "Did you mean 'prediction'"),
        (INCOME, {"parameters": {"recrod": False}}, b"", "Did you mean record"),
        (INCOME, {"model_name": "other"}, b"", "model_name differs"),
        (INCOME, {}, b"1234", "belong to no input"),
        (binary_input("income", "FP64", 8), {}, b"1234", "only 4 are left"),
        (binary_input("income", "FP64", 4), {}, b"1234", "need 8"),
        (binary_input("income", "FP64", 8), {}, struct.pack("<d", math.inf), "finite"),
        (binary_input("income", "BYTES", 5), {}, b"\xff\xff\xff\xff1", "4-byte length"),
        (binary_input("income", "BYTES", 5), {}, b"\x01\0\0\0\xff", "UTF-8"),
        (binary_input("income", "BYTES", 5), {}, b"\x01\0\0\0\0", "NUL"),
    ],
)
def test_a_bad_request_is_refused_in_the_protocols_form_and_not_recorded(api, model, first, more, binary, words):
    before = ok(api.get("/decisions", params={"model": model, "limit": 1}))["items"]
    head = json.dumps({"inputs": [first, *OTHERS], **more}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    problem = refused(api.post(f"/v2/models/{model}/infer", content=head + binary, headers=headers), 422, words)
    assert problem["error"] == problem["detail"]
    after = ok(api.get("/decisions", params={"model": model, "limit": 1}))["items"]
    assert [each["decision_id"] for each in after] == [each["decision_id"] for each in before]


@pytest.mark.parametrize(
    ("inputs", "json_length", "status", "words"),
    [
        ([json_input("income", [])], None, 422, "no rows"),
        ([binary_input("income", "FP64", 8, rows=2**63)], None, 413, "several requests"),
        ([binary_input(f"{n:0>999}", "BOOL", 0, rows=10000) for n in range(20)], None, 413, "fewer at a time"),
        ([INCOME], "99999", 400, "Inference-Header-Content-Length"),
        ([INCOME], "many", 422, "Inference-Header-Content-Length"),
        ([INCOME], "7", 422, "not valid JSON"),
    ],
)
def test_sizes_are_checked_before_any_tensor_is_read(api, model, inputs, json_length, status, words):
    headers = {"Inference-Header-Content-Length": json_length} if json_length else {}
    refused(api.post(f"/v2/models/{model}/infer", json={"inputs": inputs}, headers=headers), status, words)


def test_32_bits_decide_alike_as_json_and_as_bytes(api, client):
    version = train(api, upload(api, "x,y\n" + "0.2,low\n0.4,high\n" * 2), "y", params={}, test_fraction=0)
    sent = np.array([0.3, np.nextafter(np.float32(0.3), np.float32(1))], np.float32)
    for binary in (True, False):
        result = client.infer(version["model"], [tensor("x", sent, binary_data=binary)])
        assert plain(result, "prediction") == ["low", "high"]
    body = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "data": [1e39]}]}
    refused(api.post(f"/v2/models/{version['model']}/infer", json=body), 422, "too large for FP32")
