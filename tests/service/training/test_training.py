import csv
import io

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from tests.client import finish, new_name, ok, refused, train, upload
from whytree.service.demo import synthetic_loans

SMALL = {"max_depth": 3}


@pytest.fixture(scope="module")
def loans(api):
    return upload(api, synthetic_loans(1500, seed=1))


def table(**columns):
    text = io.StringIO()
    csv.writer(text).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def tree_of(api, version):
    return ok(api.get(f"/models/{version['model']}/versions/{version['version']}/tree"))["nodes"]


def codes(version):
    return [warning["code"] for warning in version["warnings"]]


def test_a_version_reports_how_it_was_trained(api, loans):
    version = train(api, loans, "status", params=SMALL, protected=["sex"], exclude=["age"], favorable="Repaid", seed=7)
    assert version["task"] == "classification" and version["classes"] == ["defaulted", "repaid"]
    assert version["favorable"] == "repaid" and version["cutoff"] == 0.5 and version["seed"] == 7
    assert version["features"] == [c["name"] for c in loans["columns"] if c["name"] not in ("status", "sex", "age")]
    assert version["dataset_sha256"] == loans["sha256"] and version["depth"] == 3
    assert (version["metrics"]["train"]["rows"], version["metrics"]["test"]["rows"]) == (1200, 300)
    assert sum(version["importances"].values()) == pytest.approx(1)
    assert tree_of(api, version)[0]["samples"] == 1200


def test_metrics_on_a_test_data_set_equal_scikit_learns_on_the_served_answers(api, loans):
    content = synthetic_loans(400, seed=2)
    version = train(api, loans, "status", params=SMALL, favorable="repaid", test_dataset=upload(api, content)["id"])
    rows = list(csv.DictReader(io.StringIO(content.decode())))
    batch = {"model": version["model"], "record": False, "rows": [{"features": row} for row in rows]}
    answers = ok(api.post("/predict/batch", json=batch))["results"]
    truth, test = [row["status"] for row in rows], version["metrics"]["test"]
    assert version["metrics"]["train"]["rows"] == 1500
    assert test["accuracy"] == pytest.approx(accuracy_score(truth, [a["prediction"] for a in answers]))
    assert test["auc"] == pytest.approx(roc_auc_score(truth, [a["probabilities"]["repaid"] for a in answers]))


def test_test_rows_never_influence_the_automatic_search(api, loans):
    others = [upload(api, synthetic_loans(300, seed=seed))["id"] for seed in (3, 4)]
    first, second = (train(api, loans, "status", tune={"max_leaves": 8}, test_dataset=other) for other in others)
    assert first["fingerprint"] == second["fingerprint"] and first["leaves"] <= 8
    assert first["metrics"]["test"] != second["metrics"]["test"]
    assert sum(candidate["chosen"] for candidate in first["selection"]["candidates"]) == 1


def test_a_protected_column_is_a_feature_only_when_named(api, loans):
    version = train(api, loans, "status", params=SMALL, protected=["sex", "age"], features=["age", "income"])
    assert version["features"] == ["income", "age"] and "protected_feature" in codes(version)


def test_rows_with_no_target_are_counted_and_change_nothing(api):
    x, y = [1, 2, 3, 4, 5, 6, 1, 6], list("aaabbbab")
    clean, gappy = table(x=x, c=list("pq") * 4, y=y), table(x=[*x, 9, 9], c=[*"pq" * 4, "a", "b"], y=[*y, "", "NA"])
    first, second = (train(api, upload(api, data), "y", params={}, test_fraction=0) for data in (clean, gappy))
    assert first["fingerprint"] == second["fingerprint"] and second["metrics"]["test"] is None
    assert [w["message"] for w in second["warnings"] if w["code"] == "missing_target"] == [
        "Rows left out because they have no 'y': 2."
    ]


def test_a_weight_counts_as_that_many_copies_of_a_row(api):
    random = np.random.default_rng(0)
    x, y, w = random.normal(size=60).round(3), random.normal(size=60).round(3), random.integers(0, 4, 60)
    options = {"params": {"max_depth": 2}, "test_fraction": 0}
    weighted = train(api, upload(api, table(x=x, y=y, w=w)), "y", weight="w", **options)
    copied = train(api, upload(api, table(x=x.repeat(w), y=y.repeat(w))), "y", **options)
    assert weighted["features"] == ["x"]
    for ours, theirs in zip(tree_of(api, weighted), tree_of(api, copied), strict=True):
        assert ours["prediction"] == pytest.approx(theirs["prediction"])
        assert ours.get("threshold") == theirs.get("threshold")


@pytest.mark.parametrize(
    ("y", "options", "task"),
    [
        ([0, 1, 0, 1, 1, 0], {}, "classification"),
        ([1, 2, 3, 1, 2, 3], {}, "classification"),
        ([1, 2, 3, 1, 2, 3], {"params": {"criterion": "absolute_error"}}, "regression"),
        ([0, 1, 0, 1, 1, 0], {"task": "regression"}, "regression"),
        ([1, 3, 2, 50, 50, 7], {}, "regression"),
        ([0.5, 0.5, 0.5, 2.5, 2.5, 2.5], {}, "regression"),
    ],
)
def test_the_task_is_inferred_from_the_target(api, y, options, task):
    dataset = upload(api, table(x=[3, 1, 4, 1, 5, 9], y=y))
    assert train(api, dataset, "y", **({"params": {}} | options))["task"] == task


def test_number_labels_keep_their_type_however_favorable_is_spelled(api):
    dataset = upload(api, table(x=[3, 1, 4, 1, 5, 9], bad=[0, 0, 1, 0, 1, 1]))
    for spelling in (0, 0.0, "0"):
        version = train(api, dataset, "bad", params={}, favorable=spelling, costs={"0": 1, "1.0": 4})
        assert (version["classes"], version["favorable"], version["cutoff"]) == ([0, 1], 0, 0.8)


def test_approval_rate_reports_the_rate_reached(api, loans):
    version = train(api, loans, "status", params={"max_depth": 5}, favorable="repaid", approval_rate=0.4)
    approved = sum(n["samples"] for n in tree_of(api, version) if not n.get("children") and n["prediction"] == "repaid")
    assert version["favorable_rate"] == pytest.approx(approved / 1200)
    assert 0.2 < version["favorable_rate"] <= 0.4


def test_a_monotonic_constraint_is_of_the_favorable_probability(api, loans):
    options = {"params": {"min_samples_leaf": 5}, "features": ["credit_score"], "favorable": "defaulted"}
    version = train(api, loans, "status", monotonic={"credit_score": "decreasing"}, **options)
    rows = [{"features": {"credit_score": score}} for score in range(300, 851)]
    answers = ok(api.post("/predict/batch", json={"model": version["model"], "record": False, "rows": rows}))
    risk = [answer["probabilities"]["defaulted"] for answer in answers["results"]]
    assert risk == sorted(risk, reverse=True) and risk[0] > risk[-1] + 0.5


def test_a_version_keeps_its_tuning_pruning_and_instability(api, loans):
    tuned = train(api, loans, "status", tune={"grid": {"max_depth": [1, 3, 30]}}, instability={"resamples": 4})
    deepest = tuned["selection"]["candidates"][-1]
    assert deepest["train_score"] > 0.99 > 0.8 > deepest["validation_score"]
    assert tuned["params"]["max_depth"] == 3 and tuned["instability"]["resamples"] == 4
    pruned = train(api, loans, "status", params={"prune": "reduced_error"})
    assert pruned["pruning"]["leaves_before"] > pruned["leaves"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "Status"}, ["'Status'", "Did you mean 'status'"]),
        ({"colour": "red"}, ["colour"]),
        ({"params": {"max_dept": 3}}, ["max_dept"]),
        ({"params": {"max_depth": 0}}, ["max_depth", "at least 1"]),
        ({"params": {"criterion": "squared_error"}}, ["criterion", "gini"]),
        ({"params": {"class_weight": {"paid": 2}}}, ["class_weight", "paid"]),
        ({"tune": {"grid": {"class_weight": [None, {"paid": 2}]}}}, ["tune.grid.class_weight", "paid"]),
        ({"params": {"ccp_alpha": True}}, ["ccp_alpha", "true or false"]),
        ({"favorable": "repaid", "cutoff": True}, ["cutoff", "true or false"]),
        ({"task": "regression"}, ["status", "text"]),
        ({"target": "income", "task": "classification"}, ["income", "regression"]),
        ({"target": "income", "favorable": 1}, ["favorable"]),
        ({"features": ["income", "status"]}, ["status", "target"]),
        ({"features": ["income"], "exclude": ["income"]}, ["income", "exclude"]),
        ({"features": ["income", "income"]}, ["twice"]),
        ({"features": []}, ["features"]),
        ({"protected": ["gender"]}, ["gender"]),
        ({"bands": {"age": [30]}}, ["age", "protected"]),
        ({"protected": ["age"], "bands": {"age": [62, 25]}}, ["rising"]),
        ({"favorable": "good"}, ["good", "repaid"]),
        ({"cutoff": 0.7}, ["favorable"]),
        ({"favorable": "repaid", "cutoff": 0.7, "approval_rate": 0.5}, ["one of"]),
        ({"favorable": "repaid", "monotonic": {"home": "increasing"}}, ["home", "categorical"]),
        ({"monotonic": {"income": "increasing"}}, ["favorable"]),
        ({"weight": "home"}, ["home", "numbers"]),
        ({"weight": "years_employed"}, ["years_employed", "missing in row"]),
        ({"tune": {"grid": {"max_depth": [2]}, "folds": 1}}, ["folds"]),
        ({"tune": {"grid": {"max_depth": list(range(1, 50)), "min_samples_leaf": list(range(1, 50))}}}, ["grid"]),
        ({"feature_info": {"income": {"min": 9, "max": 1}}}, ["income"]),
        ({"test_fraction": 1}, ["test_fraction"]),
        ({"model": "a/b"}, ["model"]),
    ],
)
def test_a_mistake_is_refused_before_a_job_is_queued(api, loans, options, words):
    name = new_name()
    refused(api.post("/train", json={"model": name, "dataset": loans["id"], "target": "status"} | options), 422, *words)
    refused(api.get(f"/models/{name}"), 404)


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"y": ["a", "a", "a"]}, {}, ["only one value", "'a'"]),
        ({"y": ["", "NA", "?"]}, {}, ["missing in every row"]),
        ({"y": ["a", "b", "a"], "w": [1, -2, 1]}, {"weight": "w"}, ["negative", "row 2"]),
        ({"y": ["a", "b", "a"]}, {"tune": {"grid": {"max_depth": [1]}, "folds": 5}}, ["5 folds"]),
    ],
)
def test_data_that_cannot_train_is_refused(api, columns, options, words):
    dataset = upload(api, table(x=[5, 1, 5], **columns))
    refused(api.post("/train", json={"model": "m", "dataset": dataset["id"], "target": "y"} | options), 422, *words)


def test_a_test_data_set_must_fit_the_training_one(api, loans):
    body = {"model": "m", "dataset": loans["id"], "target": "status", "features": ["income"]}
    for content, word in [
        (table(wage=[1], status=["repaid"]), "income"),
        (table(income=[1], status=["x"]), "'x' in 1 row"),
    ]:
        refused(api.post("/train", json=body | {"test_dataset": upload(api, content)["id"]}), 422, word)


def test_an_approval_rate_that_the_leaves_cannot_come_near_is_reported(api):
    dataset = upload(api, table(x=[1] * 4 + [2] * 4 + [3] * 2, y=["good"] * 7 + ["bad"] * 3))
    far, near = (
        train(api, dataset, "y", params={}, test_fraction=0, favorable="good", approval_rate=rate)
        for rate in (0.6, 0.82)
    )
    assert far["favorable_rate"] == 0.4 and "approval_rate_missed" in codes(far)
    assert near["favorable_rate"] == 0.8 and "approval_rate_missed" not in codes(near)


def test_a_model_that_approves_nobody_does_not_go_live(api):
    dataset = upload(api, table(x=[1] * 8 + [2] * 2, y=["good"] * 7 + ["bad"] * 3))
    body = {"model": new_name(), "dataset": dataset["id"], "target": "y", "favorable": "good", "params": {}}
    body["test_fraction"] = 0
    refused(api.post("/train", json=body | {"approval_rate": 0}), 422, "would refuse everyone")
    error = ok(api.post("/train", json=body | {"approval_rate": 0.6}, params={"wait": 300}))["error"]
    assert (error["field"], error["code"]) == ("approval_rate", "approval_rate_unreachable") and "80.0%" in error[
        "detail"
    ]
    refused(api.get(f"/models/{body['model']}"), 404)
    assert "It approves nobody" in finish(api, "/train", body | {"cutoff": 0.99})["warnings"][-1]["message"]
    assert ok(api.get(f"/models/{body['model']}"))["aliases"] == {}


def test_testing_on_the_training_file_is_reported(api, loans):
    assert "tested_on_training_file" in codes(train(api, loans, "status", params=SMALL, test_dataset=loans["id"]))


def test_a_grids_class_weights_are_read_as_the_files_labels(api, loans):
    version = train(api, loans, "status", params=SMALL, tune={"grid": {"class_weight": [{"REPAID": 2}]}, "folds": 2})
    assert version["params"]["class_weight"] == {"repaid": 2}
