import io

import numpy as np
import pandas as pd
import pytest

from tests.client import finish, new_name, ok, refused, train, upload
from whytree.service.demo import synthetic_loans

pytestmark = pytest.mark.slow
ROLES = {"favorable": "repaid", "protected": ["sex", "age"], "params": {"max_leaf_nodes": 24, "min_samples_leaf": 20}}
SMALL = {"targets": [0.9], "attribute": "sex"}


def search(api, version, **options):
    return finish(api, "/alternatives", {"model": version["model"], **options})


def applicants(rows, seed=0):
    return pd.read_csv(io.BytesIO(synthetic_loans(rows, seed)), dtype={"years_employed": str}, keep_default_na=False)


def decide(api, name, frame):
    body = {"model": name, "rows": [{"features": row} for row in frame.to_dict("records")], "record": False}
    return pd.DataFrame(ok(api.post("/predict/batch", json=body))["results"])


@pytest.fixture(scope="module")
def data(api):
    return upload(api, synthetic_loans(5000))


@pytest.fixture(scope="module")
def loans(api, data):
    return train(api, data, "status", **ROLES)


def test_candidates_are_unpromoted_versions_that_do_what_the_record_says(each_api):
    api, unseen = each_api, applicants(3000, seed=1)
    test = upload(api, synthetic_loans(3000, seed=1))
    features = ["sex", "income", "debt_to_income", "credit_score", "late_payments", "occupation"]
    version = train(
        api, upload(api, synthetic_loans(5000)), "status", test_dataset=test["id"], features=features, **ROLES
    )
    name, result = version["model"], search(api, version, **SMALL)
    assert result["baseline"]["verdict"] == "disparity"
    assert [proxy["feature"] for proxy in result["baseline"]["proxies"]] == ["occupation"]
    assert max(candidate["parity"] for candidate in result["candidates"]) > 0.9
    assert ok(api.get(f"/models/{name}"))["aliases"] == {"production": 1}
    for candidate in result["candidates"]:
        stored = ok(api.get(f"/models/{name}/versions/{candidate['version']}"))
        assert (stored["alternative_to"], stored["search"]) == (1, result["search"]) and stored["leaves"] <= 24
        assert set(stored["features"]) == set(features) - {"sex", *candidate["recipe"]["dropped"]}
        assert stored["favorable_rate"] == pytest.approx(version["favorable_rate"], abs=0.01001)
        assert bool(candidate["proxies"]) == (stored["importances"].get("occupation", 0) > 0)
        decided = decide(api, f"{name}@{candidate['version']}", unseen.drop(columns=["sex", "age"]))
        rates = decided.favorable.groupby(unseen.sex).mean()
        assert candidate["impact_ratio"] == pytest.approx(rates["female"] / rates["male"])
        assert candidate["favorable_rate"] == pytest.approx(decided.favorable.mean())
        assert candidate["accuracy"] == pytest.approx((decided.prediction == unseen.status).mean())
        assert candidate["accuracy_change"] == pytest.approx(candidate["accuracy"] - result["baseline"]["accuracy"])

    record = ok(api.get(f"/alternatives/{result['search']}"))
    assert record["candidates"] == result["candidates"] and len(record["trials"]) == 6
    chosen = [trial["recipe"] for trial in record["trials"] if trial["chosen"]]
    assert sorted(map(str, chosen)) == sorted(str(candidate["recipe"]) for candidate in record["candidates"])
    assert [item["versions"] for item in ok(api.get("/alternatives", params={"model": name}))["items"]] == [
        record["versions"]
    ]
    assert ok(api.get("/decisions/verify"))["valid"]


def test_the_test_rows_have_no_say_in_the_candidates(api, data):
    def fingerprints(seed):
        test = upload(api, synthetic_loans(500, seed))
        version = train(api, data, "status", test_dataset=test["id"], **ROLES)
        search(api, version, **SMALL)
        return [item["fingerprint"] for item in ok(api.get(f"/models/{version['model']}/versions"))["items"]]

    first = fingerprints(1)
    assert len(first) > 1 and first == fingerprints(2)


def test_weights_and_monotonic_constraints_are_kept(api):
    """The favorable label sorts first here, and the constrained feature is made a proxy."""
    frame = applicants(4000).replace({"status": {"repaid": "cleared"}})
    frame["weight"] = 1 + 4 * (frame.debt_to_income > 0.4)
    frame["credit_score"] += 40 * (frame.sex == "male")
    options = {"weight": "weight", "monotonic": {"credit_score": "increasing"}, "favorable": "cleared"}
    version = train(api, upload(api, frame.to_csv(index=False).encode()), "status", **ROLES | options)
    candidates = search(api, version, attribute="sex", targets=[0.7])["candidates"]
    scores = np.arange(500, 860, 20)
    ladder = frame[:50].drop(columns="credit_score").merge(pd.DataFrame({"credit_score": scores}), how="cross")
    versions = [ok(api.get(f"/models/{version['model']}/versions/{each['version']}")) for each in candidates]
    assert any(stored["importances"].get("credit_score") for stored in versions)
    for stored in versions:
        assert stored["weight"] == "weight"
        assert stored["favorable_rate"] == pytest.approx(version["favorable_rate"], abs=0.01001)
        decided = decide(api, f"{version['model']}@{stored['version']}", ladder)
        for values in (decided.favorable * 1, decided.probabilities.map(lambda each: each["cleared"])):
            assert (np.diff(values.to_numpy().reshape(-1, len(scores))) >= 0).all()


def test_no_candidate_takes_up_a_place_that_the_baseline_did_without(api):
    frame = applicants(3000)
    frame["census_tract"] = frame.credit_score.sample(frac=1, random_state=0).to_numpy()
    dataset = upload(api, frame.to_csv(index=False).encode())
    version = train(api, dataset, "status", **ROLES | {"params": {"max_depth": 3}})
    assert version["importances"]["census_tract"] == 0
    candidates = search(api, version, attribute="sex", targets=[0.95], max_accuracy_loss=0.5)["candidates"]
    assert candidates and all("census_tract" in each["recipe"]["dropped"] for each in candidates)


def test_many_groups_of_a_column_that_was_not_protected_are_brought_together(api, data):
    version = train(api, data, "status", **ROLES)
    options = {"bands": {"income": [35_000, 60_000]}, "reference": {"income": "under 35000"}, "targets": [0.93]}
    result = search(api, version, attribute="income", **options)
    best = result["candidates"][-1]
    assert len(best["groups"]) == 3 and best["parity"] > result["baseline"]["parity"]
    assert result["baseline"]["impact_ratio"] > 1
    stored = ok(api.get(f"/models/{version['model']}/versions/{best['version']}"))
    assert "income" in stored["protected"] and "income" not in stored["features"]


def test_a_tree_that_costs_too_much_is_recorded_but_not_stored(api, loans):
    result = search(api, loans, attribute="sex", targets=[0.97], max_accuracy_loss=0.001)
    trials = ok(api.get(f"/alternatives/{result['search']}"))["trials"]
    assert result["candidates"] == [] and result["warnings"][0]["code"] == "no_alternative"
    assert trials[-1]["outcome"] == "too_costly" and trials[-1]["validation"]["parity"] > 0.8


@pytest.mark.parametrize("options", [{"exclude": ["occupation"]}, {"cutoff": 1, "promote": True}, {"approval_rate": 1}])
def test_with_no_gap_nothing_is_stored(api, data, options):
    version = train(api, data, "status", **ROLES | options)
    result = search(api, version, **SMALL)
    assert result["candidates"] == [] and [warning["code"] for warning in result["warnings"]] == ["no_gap"]
    assert ok(api.get(f"/models/{version['model']}"))["latest_version"] == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"attribute": "sexx"}, ["sexx", "'sex'"]),
        ({"attribute": "status"}, ["status"]),
        ({"attribute": "age"}, ["bands"]),
        ({"attribute": "age", "bands": {"age": [200]}}, ["two different groups"]),
        ({"bands": {"age": [30]}}, ["age"]),
        ({"reference": {"sex": "woman"}}, ["'female'"]),
        ({"groups": ["male", "other"]}, ["other", "groups"]),
        ({"groups": ["male", "Male"]}, ["two different groups"]),
        ({"attribute": "late_payments", "groups": [0, 5]}, ["training rows"]),
        ({"attribute": "home", "groups": ["own", "rent"], "reference": {"home": "mortgage"}}, ["groups"]),
        ({"targets": [1.2]}, ["targets"]),
        ({"max_leaves": 1}, ["max_leaves"]),
        ({"promote": True}, ["promote"]),
    ],
)
def test_bad_requests_are_refused_before_queueing(api, loans, options, words):
    refused(api.post("/alternatives", json={"model": loans["model"], "attribute": "sex", **options}), 422, *words)


@pytest.mark.parametrize(
    ("target", "options", "word"),
    [
        ("status", {"favorable": None}, "favorable"),
        ("status", {"test_fraction": 0}, "test_fraction"),
        ("status", {"features": ["sex", "age"]}, "other features"),
        ("home", {"favorable": "own"}, "3 classes"),
        ("income", {"favorable": None}, "number"),
    ],
)
def test_an_unsuitable_baseline_is_refused(api, data, target, options, word):
    version = train(api, data, target, **ROLES | options)
    refused(api.post("/alternatives", json={"model": version["model"], "attribute": "sex"}), 422, word)


def test_an_imported_baseline_and_an_unknown_search_are_refused(api, loans):
    name = new_name()
    ok(api.post(f"/models/{name}/import", json=ok(api.get(f"/models/{loans['model']}/versions/1/export"))), 201)
    refused(api.post("/alternatives", json={"model": name, "attribute": "sex"}), 422, "imported")
    refused(api.get("/alternatives/absent"), 404, "absent")


@pytest.mark.parametrize("seed", [10, 11])
def test_adult_reaches_parity_for_little_accuracy(api, public_data, seed):
    options = {"favorable": ">50K", "protected": ["sex"], "params": {"max_leaf_nodes": 64}, "seed": seed}
    version = train(api, upload(api, public_data("adult.csv")), "income", exclude=["race", "fnlwgt"], **options)
    result = search(api, version, attribute="sex", targets=[0.85, 0.95])
    baseline = result["baseline"]
    assert baseline["impact_ratio"] < 0.4 and baseline["accuracy"] == version["metrics"]["test"]["accuracy"]
    assert any(
        0.8 <= candidate["impact_ratio"] <= 1.25
        and abs(candidate["favorable_rate"] - baseline["favorable_rate"]) <= 0.02
        and candidate["accuracy"] >= baseline["accuracy"] - 0.025
        for candidate in result["candidates"]
    )
