import io

import pandas as pd
import pytest

from tests.client import ok, refused, train, upload
from whytree.service.demo import synthetic_loans

ROLES = {"favorable": "repaid", "protected": ["sex", "age"]}


@pytest.fixture(scope="module")
def data(api):
    return upload(api, synthetic_loans(3000))


def applicants(rows):
    return pd.read_csv(io.BytesIO(synthetic_loans(rows, seed=1)), dtype=str, keep_default_na=False)


def decide(api, model, frame, record=True):
    rows = [{"features": row} for row in frame.to_dict("records")]
    return pd.DataFrame(
        ok(api.post("/predict/batch", json={"model": model, "rows": rows, "record": record}))["results"]
    )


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


def test_regressions_are_compared_by_their_means_and_only_with_each_other(api, data):
    first, second = (train(api, data, "income", params={"max_depth": depth})["model"] for depth in (1, 3))
    comparison = ok(api.post("/comparisons", json={"baseline": first, "candidate": second, "protected": ["sex"]}))
    assert comparison["overall"]["mean_absolute_change"] > abs(comparison["overall"]["mean_change"])
    classifier = train(api, data, "status", params={"max_depth": 1})["model"]
    refused(api.post("/comparisons", json={"baseline": first, "candidate": classifier}), 422, "regression")
    refused(api.post("/comparisons", json={"baseline": first, "candidate": first, "decisions": {}}), 422, "no recorded")


def test_versions_with_opposite_favorable_labels_are_not_compared(api, data):
    good, bad = (
        train(api, data, "status", params={"max_depth": 1}, favorable=each) for each in ("repaid", "defaulted")
    )
    both = {"baseline": good["model"], "candidate": bad["model"]}
    refused(api.post("/comparisons", json=both), 422, "'repaid' in the baseline", "'defaulted' in the candidate")
