"""Reasons and exports of really trained trees, through HTTP."""

import shutil
import subprocess
from statistics import mean
from xml.etree import ElementTree

import numpy as np
import pytest

from tests import engines
from tests.client import ok, refused, train, upload
from tests.engines import answers

engine = engines.engine
NAMES = ['net "worth"', "home; --", "opened", "late"]


@pytest.fixture(scope="module")
def loans(api):
    rng, lines = np.random.default_rng(0), ['"net ""worth""",home; --,opened,late,status,grade,loss']
    for _ in range(1500):
        worth, home, day, late = rng.normal(), rng.integers(4), rng.integers(900), rng.integers(4)
        risk = late / 2 - worth + home % 2 - day / 600 + rng.normal(0, 0.7)
        cells = [worth, ["own", "O'Hara's", "<rent>", "?"][home], np.datetime64("2020-01-01") + day, late]
        cells[0] = "" if rng.random() < 0.1 else cells[0]
        lines.append(",".join(map(str, [*cells, ["it's good", "bad"][int(risk > 0)], int(np.clip(risk, -1, 2)), risk])))
    return upload(api, "\n".join(lines).encode())


def rows_of(api, dataset, limit):
    return ok(api.get(f"/datasets/{dataset['id']}/rows", params={"limit": limit}))["items"]


def ask(api, route, version, rows):
    body = {"model": version["model"], "record": False, "rows": [{"features": row} for row in rows]}
    return ok(api.post(f"{route}/batch", json=body))["results"]


def export(api, version, format):
    response = api.get(f"/models/{version['model']}/versions/1/tree", params={"format": format})
    assert response.status_code == 200, response.text
    return response.text


def test_refusals_have_fewer_reasons_than_their_paths_have_features(api, public_data):
    dataset = upload(api, public_data("taiwan_default.csv"))
    options = {"favorable": 0, "protected": ["SEX", "AGE", "MARRIAGE"], "params": {"max_depth": 6}}
    version = train(api, dataset, "default_payment_next_month", **options)
    rows = rows_of(api, dataset, 500)
    refusals = [
        pair for pair in zip(rows, ask(api, "/explain", version, rows), strict=True) if not pair[1]["favorable"]
    ]
    assert len(refusals) > 40
    reasons = [{reason["feature"] for reason in answer["reasons"]} for _, answer in refusals]
    assert mean(map(len, reasons)) < mean(len({step["feature"] for step in answer["path"]}) for _, answer in refusals)
    assert all(any(reason["effect"] == "hurt" for reason in answer["reasons"]) for _, answer in refusals)

    strangers = [
        stranger | {name: row[name] for name in names}
        for (row, _), names in zip(refusals, reasons, strict=True)
        for stranger in rows[:10]
    ]
    assert not any(answer["favorable"] for answer in ask(api, "/predict", version, strangers))
    changed = [row | way["changes"] for row, answer in refusals for way in answer["counterfactuals"]]
    assert all(answer["favorable"] for answer in ask(api, "/predict", version, changed))


def test_a_direction_is_stored_under_one_spelling_and_obeyed(api, loans):
    info = {"late": {"direction": "up"}, NAMES[0]: {"direction": "decrease"}}
    version = train(api, loans, "status", features=NAMES, favorable="it's good", params={}, feature_info=info)
    assert [version["feature_info"][name]["direction"] for name in info] == ["increasing", "decreasing"]
    rows = rows_of(api, loans, 200)
    moves = [
        way["changes"]["late"] - row["late"]
        for row, answer in zip(rows, ask(api, "/explain", version, rows), strict=True)
        for way in answer["counterfactuals"]
        if "late" in way["changes"]
    ]
    assert min(moves) > 0
    body = {"model": "m", "dataset": loans["id"], "target": "status", "feature_info": {"late": {"direction": "left"}}}
    refused(api.post("/train", json=body), 422, "direction", "increasing")


KINDS = {
    "unlimited, with a cutoff": ("status", {"params": {}, "favorable": "it's good", "cutoff": 0.7}),
    "multiway": ("grade", {"task": "classification", "params": {"max_depth": 5, "categorical_split": "multiway"}}),
    "regression": ("loss", {"params": {"max_leaf_nodes": 64}}),
    "linear leaves": ("loss", {"params": {"criterion": "r2", "max_depth": 3, "min_samples_leaf": 30}}),
}


@pytest.fixture(scope="module")
def versions(api, loans):
    return {kind: train(api, loans, target, features=NAMES, **options) for kind, (target, options) in KINDS.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_sql_gives_the_answers_of_predict(api, loans, versions, engine, kind):
    version, rows = versions[kind], rows_of(api, loans, 300)
    rows += [row | {name: None} for row in rows[:20] for name in NAMES] + [
        row | {NAMES[1]: "boat"} for row in rows[:20]
    ]
    columns = {column["name"]: column["type"] for column in version["columns"]}
    found = answers(engine, export(api, version, "sql"), columns, [[row[name] for name in columns] for row in rows])
    found = found if version["classes"] else [float(answer) for answer in found]
    assert found == [answer["prediction"] for answer in ask(api, "/predict", version, rows)]


@pytest.mark.parametrize("kind", KINDS)
def test_text_and_pictures_hold_every_node(api, versions, kind):
    version = versions[kind]
    nodes = ok(api.get(f"/models/{version['model']}/versions/1/tree"))["nodes"]
    text = export(api, version, "text")
    assert all(f"[node {node['id']}; {node['samples']:,} row" in text for node in nodes)
    drawn = [group.get("data-node") for group in ElementTree.fromstring(export(api, version, "svg"))]
    assert sorted(map(int, filter(None, drawn))) == list(range(len(nodes)))
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    plain = subprocess.run(
        ["dot", "-Tplain"], input=export(api, version, "dot"), capture_output=True, text=True, check=True
    )
    assert plain.stdout.count("\nedge ") == len(nodes) - 1


def test_a_target_of_true_and_false_predicts_them_and_not_text(api):
    data = upload(api, "\n".join(["x,sex,paid", *(f"{x},{'FM'[x % 2]},{x > 99}" for x in range(200))]).encode())
    params = {"max_depth": 1, "class_weight": {"True": 2}}
    version = train(
        api, data, "paid", favorable=True, protected=["sex"], params=params, test_dataset=data["id"], promote=True
    )
    assert version["favorable"] is True and version["metrics"]["test"]["accuracy"] == 1
    refusal = ok(api.post("/explain", json={"model": version["model"], "features": {"x": 3}}))
    assert refusal["prediction"] is False and refusal["probabilities"] == {"false": 1, "true": 0}
    assert refusal["counterfactuals"][0]["prediction"] is True
    ok(api.post("/outcomes", json={"decision_id": refusal["decision_id"], "outcome": "False"}))
    assert ok(api.get(f"/decisions/{refusal['decision_id']}"))["outcome"] is False


def test_a_version_sent_as_a_form_is_told_how_to_come(api):
    refused(api.post("/models/any/import", files={"file": ("v.json", b"{}")}), 422, "--data-binary")


@pytest.mark.parametrize("family", ["tree", "scorecard"])
def test_a_percentage_is_told_with_its_sign_even_after_a_revision(api, family):
    rows = [f"{n % 60}%,{'bad' if (n % 60 > 30) != (n % 7 == 0) else 'good'}" for n in range(1200)]
    dataset = upload(api, "\n".join(["debt_ratio,status", *rows]).encode())
    name = train(api, dataset, "status", favorable="good", family=family, cutoff=0.5)["model"]
    ok(api.post(f"/models/{name}/versions/1/revise", json={"cutoff": 0.6}), 201)
    for number in (1, 2):
        body = {"model": f"{name}@{number}", "record": False, "features": {"debt_ratio": "41%"}}
        answer = ok(api.post("/explain", json=body))
        assert answer["adverse_factors"][0]["text"] == "debt ratio is too high (41%)"
        assert "were 30% instead of 41%" in answer["counterfactuals"][0]["text"]
        assert "is 41%" in answer["reasons"][0]["text"]
        assert answer["counterfactuals"][0]["changes"] == {"debt_ratio": 30}
