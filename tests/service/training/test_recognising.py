import numpy as np
import pandas as pd
import pytest

from tests.client import finish, new_name, ok, refused, train, upload

SMALL = {"favorable": "good", "params": {"max_depth": 3}}


@pytest.fixture(scope="module")
def loans(api):
    rng = np.random.default_rng(0)
    age = rng.choice(["<25", "25-64", "65-74"], 600)
    sex = rng.choice(["HOMBRE", "MUJER"], 600)
    columns = {
        "income": rng.integers(20, 90, 600),
        "applicant_age": age,
        "age_class": np.where(age == "<25", "kappa", "omega"),
        "school": rng.choice(["Primary", "Secondary", "Degree"], 600),
        "months": np.where(rng.random(600) < 0.4, rng.integers(-7, 0, 600), rng.integers(0, 60, 600)),
        "v1": sex,
        "v2": np.where(sex == "MUJER", "p", "q"),
        "status": np.where(rng.random(600) < np.where(age == "65-74", 0.2, 0.85), "good", "bad"),
    }
    return upload(api, pd.DataFrame(columns).to_csv(index=False).encode())


def audit(api, version):
    return ok(api.get(f"/audits/{finish(api, '/audits', {'model': version['model'] + '@1'})['audit']}"))


@pytest.mark.parametrize(
    ("name", "order", "words"),
    [
        ("school", ["Primary", "primary"], "'Primary' twice"),
        ("school", ["Primary", "Secundary"], "'Secondary'"),
        ("school", ["Primary", ""], "missing"),
        ("school", ["Primary"], "at least two"),
        ("income", ["1", "2"], "holds numbers"),
    ],
)
def test_a_mistaken_order_is_refused(api, loans, name, order, words):
    body = {"model": new_name(), "dataset": loans["id"], "target": "status", "feature_info": {name: {"order": order}}}
    assert refused(api.post("/train", json=body), 422, words)["code"] == "bad_order"


def test_an_order_is_read_as_values_are_and_no_revision_changes_it(api, loans):
    info = {"school": {"order": ["primary", " SECONDARY", "degree"]}}
    version = train(api, loans, "status", feature_info=info, **SMALL)
    assert version["feature_info"]["school"]["order"] == ["Primary", "Secondary", "Degree"]
    route = f"/models/{version['model']}/versions/1/revise"
    turned = {"school": {"order": ["Degree", "Primary"]}}
    assert refused(api.post(route, json={"feature_info": turned}), 422, "Train anew")["code"] == "order_fixed"
    assert api.post(route, json={"feature_info": info}).is_success


def test_columns_that_only_rules_test_are_recognised_too(api, loans):
    rules = [
        {"name": "recent", "action": "decline", "when": [{"feature": "months", "operator": "<", "operand": 6}]},
        {"name": "p", "action": "refer", "when": [{"feature": "v2", "operator": "in", "operand": ["p"]}]},
    ]
    version = train(api, loans, "status", features=["applicant_age"], rules=rules, **SMALL)
    assert ("protected_rule", "v2") in [(each["code"], each["column"]) for each in version["warnings"]]
    rows = [{"features": {"applicant_age": "<25", "v2": "q", "months": months}} for months in (-1, 1)]
    answer = ok(api.post("/predict/batch", json={"model": f"{version['model']}@1", "rows": rows, "record": False}))
    assert [each["action"] for each in answer["results"]] == ["approve", "decline"]
    assert audit(api, version)["age_check"]["counterexample"]["older"]["age"] == "65-74"


def test_an_audit_says_when_it_cannot_check_age(api, loans):
    result = audit(api, train(api, loans, "status", features=["age_class"], **SMALL))
    assert result["age_check"] is None and "age_not_checked" in [each["code"] for each in result["findings"]]
