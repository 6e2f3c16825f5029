import io

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.client import decide, ok, refused, report_outcomes, train, upload
from whytree.service.demo import synthetic_loans

pytestmark = pytest.mark.slow

ROLES = {"favorable": "repaid", "protected": ["sex", "age"]}


@pytest.fixture(scope="module")
def data(api):
    return upload(api, synthetic_loans(3000))


def applicants(rows):
    return pd.read_csv(io.BytesIO(synthetic_loans(rows, seed=1)), dtype=str, keep_default_na=False)


def test_drift_shows_what_moved_in_recorded_traffic(api, data):
    name = train(api, data, "status", params={"max_leaf_nodes": 8}, **ROLES)["model"]

    def levels(**query):
        drift = ok(api.get(f"/models/{name}/versions/1/drift", params=query))
        return {each["feature"]: each["level"] for each in drift["features"]} | {"leaves": drift["leaves"]["level"]}

    assert set(levels().values()) == {"insufficient_evidence"}
    decide(api, name, applicants(800))
    assert set(levels().values()) == set(levels(dataset=data["id"]).values()) == {"stable"}
    decide(api, name, applicants(800).assign(credit_score=500))
    assert {feature for feature, level in levels(limit=800).items() if level != "stable"} == {"credit_score", "leaves"}
    assert set(levels(to="2020-01-01").values()) == {"insufficient_evidence"}
    refused(api.get(f"/models/{name}/versions/1/drift", params={"dataset": "x", "to": "2020-01-01"}), 422, "dataset")
    refused(api.get(f"/models/{name}/versions/9/drift"), 404)


def test_a_comparison_counts_what_asking_both_versions_does(api, data):
    name = train(api, data, "status", params={"max_leaf_nodes": 8}, **ROLES)["model"]
    train(api, data, "status", name, params={"max_leaf_nodes": 16}, exclude=["occupation"], **ROLES)
    frame = applicants(500)
    before, after = decide(api, name, frame), decide(api, f"{name}@2", frame, record=False)
    both = {"baseline": name, "candidate": f"{name}@2"}
    for population in ({"decisions": {}}, {"dataset": upload(api, synthetic_loans(500, seed=1))["id"]}):
        comparison = ok(api.post("/comparisons", json=both | population))
        assert comparison["overall"]["changed"] == (before.prediction != after.prediction).sum() > 0
        women = comparison["attributes"][0]["groups"][0]
        assert women["to_favorable"] == (~before.favorable & after.favorable & (frame.sex == "female")).sum()
        assert women["to_unfavorable"] == (before.favorable & ~after.favorable & (frame.sex == "female")).sum()
        top = comparison["segments"][0]
        assert (
            top["count"] == ((before.leaf == top["baseline"]["leaf"]) & (after.leaf == top["candidate"]["leaf"])).sum()
        )
        assert top["baseline"]["prediction"] != top["candidate"]["prediction"] and top["baseline"]["rule"]
    itself = ok(api.post("/comparisons", json=both | {"candidate": name}))
    assert (itself["overall"]["count"], itself["overall"]["changed"], itself["segments"]) == (600, 0, [])


def test_swap_sets_have_bad_rates_only_where_outcomes_can_exist(api, data):
    name = train(api, data, "status", params={"max_leaf_nodes": 4}, **ROLES)["model"]
    train(api, data, "status", name, family="scorecard", tune={"max_splits": 12}, **ROLES)
    frame, both = applicants(900), {"baseline": name, "candidate": f"{name}@2"}
    before, after = decide(api, name, frame), decide(api, f"{name}@2", frame, record=False)
    good = frame.status == "repaid"
    swaps = {"swap_in": after.favorable & ~before.favorable, "swap_out": before.favorable & ~after.favorable}

    def change(rows):
        old, new = (roc_auc_score(good[rows], each.probabilities[rows].str["repaid"]) for each in (before, after))
        return pytest.approx(new - old)

    whole = ok(api.post("/comparisons", json=both | {"dataset": upload(api, synthetic_loans(900, seed=1))["id"]}))
    for side, rows in swaps.items():
        assert (whole[side]["count"], whole[side]["outcome_count"]) == (rows.sum(), rows.sum())
        assert whole[side]["bad_rate"] == pytest.approx(1 - good[rows].mean())
    assert whole["auc_change"] == change(frame.index) and whole["auc_change_interval"][0] > 0 and not whole["warnings"]

    waiting = ok(api.post("/comparisons", json=both | {"decisions": {}}))
    assert (waiting["auc_change"], waiting["cause"]) == (None, "No outcome is known.")
    report_outcomes(api, before[before.favorable], frame.status)
    live = ok(api.post("/comparisons", json=both | {"decisions": {}}))
    assert live["swap_out"] == whole["swap_out"] and live["auc_change"] == change(before.favorable)
    assert (live["swap_in"]["count"], live["swap_in"]["bad_rate"]) == (swaps["swap_in"].sum(), None)
    assert "No outcome can exist" in live["swap_in"]["cause"]
    assert [warning["code"] for warning in live["warnings"]] == ["selected_outcomes"]
    assert "No outcome can exist" in api.get(f"/console/models/{name}/versions/2/compare?rows=decisions").text


def test_a_comparison_warns_of_rows_that_only_one_version_trained_on(api, data):
    first, same, other = (train(api, data, "status", params={"max_depth": 2}, seed=seed) for seed in (0, 0, 1))
    for candidate, codes in ((same, []), (other, ["training_rows"])):
        comparison = ok(api.post("/comparisons", json={"baseline": first["model"], "candidate": candidate["model"]}))
        assert [warning["code"] for warning in comparison["warnings"]] == codes
        is_tests_auc = comparison["baseline_auc"] == pytest.approx(first["metrics"]["test"]["auc"])
        assert comparison["swap_in"] is None and is_tests_auc == (candidate is same)


def test_regressions_are_compared_by_their_means_and_only_with_each_other(api, data):
    first, second = (train(api, data, "income", params={"max_depth": depth})["model"] for depth in (1, 3))
    comparison = ok(api.post("/comparisons", json={"baseline": first, "candidate": second, "protected": ["sex"]}))
    assert comparison["overall"]["mean_absolute_change"] > abs(comparison["overall"]["mean_change"])
    assert comparison["rmse_change"] == pytest.approx(comparison["candidate_rmse"] - comparison["baseline_rmse"])
    classifier = train(api, data, "status", params={"max_depth": 1})["model"]
    refused(api.post("/comparisons", json={"baseline": first, "candidate": classifier}), 422, "regression")
    refused(api.post("/comparisons", json={"baseline": first, "candidate": first, "decisions": {}}), 422, "no recorded")


def test_versions_with_opposite_favorable_labels_are_not_compared(api, data):
    good, bad = (
        train(api, data, "status", params={"max_depth": 1}, favorable=each) for each in ("repaid", "defaulted")
    )
    both = {"baseline": good["model"], "candidate": bad["model"]}
    refused(api.post("/comparisons", json=both), 422, "'repaid' in the baseline", "'defaulted' in the candidate")


def test_a_renamed_rule_is_not_dropped_and_near_cutoffs_are_told_apart(api, data):
    rule = {"name": "late", "action": "decline", "when": [{"feature": "late_payments", "operator": ">", "operand": 3}]}
    name = train(api, data, "status", params={"max_depth": 2}, favorable="repaid", cutoff=0.8, rules=[rule])["model"]
    changes = {"cutoff": 0.80004, "rules": [rule | {"name": "arrears"}]}
    ok(api.post(f"/models/{name}/versions/1/revise", json=changes), 201)
    found = ok(api.post("/comparisons", json={"baseline": name, "candidate": f"{name}@2"}))
    texts = ["The cutoff is 80.004%, and was 80%.", "The rule “late” is now called “arrears”."]
    assert [change["text"] for change in found["policy_changes"]] == texts and found["warnings"] == []
