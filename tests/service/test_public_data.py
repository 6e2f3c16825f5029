"""The main job on public data, with every path checked against the file's own cells."""

import csv
import operator

import pytest

from tests.client import ok, train, upload

MISSING = ("", "?", "NA")


def applicants(path, version, count=1000):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [{name: row[name] for name in version["features"]} for row in rows[:: len(rows) // count]]


def explain_all(api, version, rows):
    body = {"model": version["model"], "record": False, "rows": [{"features": row} for row in rows]}
    return ok(api.post("/explain/batch", json=body))["results"]


def holds(step, cell):
    if cell in MISSING:
        return step["operator"] == "is_missing"
    if step["operator"] in ("<=", ">"):
        return {"<=": operator.le, ">": operator.gt}[step["operator"]](float(cell), step["operand"])
    if step["operator"] == "in":
        return cell in step["operand"]
    return step["operator"] in ("is_present", "unseen")


def assert_explained(version, rows, answers):
    for row, answer in zip(rows, answers, strict=True):
        assert answer["path"] and all(holds(step, row[step["feature"]]) for step in answer["path"])
        assert answer["needs_review"] or all(step["operator"] != "unseen" for step in answer["path"])
        total = answer["baseline"] + sum(answer["contributions"].values())
        if version["task"] == "regression":
            assert total == pytest.approx(answer["prediction"])
        else:
            assert total == pytest.approx(answer["probabilities"][str(answer["explained_class"])])


def test_adult_is_learned_explained_and_answered_the_same_after_a_kill(public_data, start_server, database_url):
    path = public_data("adult.csv")
    server = start_server(database_url)
    version = train(server.client, upload(server.client, path), "income", params={"max_depth": 8}, favorable=">50K")
    assert version["metrics"]["test"]["accuracy"] >= 0.85
    rows = applicants(path, version)
    answers = explain_all(server.client, version, rows)
    assert_explained(version, rows, answers)
    server.kill()
    assert explain_all(server.start().client, version, rows) == answers


@pytest.mark.parametrize(
    ("name", "target", "classes", "metric", "least"),
    [
        ("hmeq.csv", "BAD", 2, "auc", 0.8),
        ("covertype_kaggle_train.csv", "Cover_Type", 7, "accuracy", 0.65),
        ("california_housing.csv", "median_house_value", 0, "r2", 0.6),
    ],
)
def test_missing_values_many_classes_and_regression(api, public_data, name, target, classes, metric, least):
    path = public_data(name)
    version = train(api, upload(api, path), target, params={"max_depth": 8, "min_samples_leaf": 10})
    assert len(version["classes"]) == classes and version["metrics"]["test"][metric] >= least
    assert "Id" not in version["features"]
    rows = applicants(path, version, 300)
    assert_explained(version, rows, explain_all(api, version, rows))
