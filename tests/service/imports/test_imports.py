"""Models from other tools, on a running server."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from tests.client import decide, finish, new_name, ok, refused, report_outcomes, upload
from tests.core.imports.documents import NULL, TRUE, among, compound, document, field, node, simple, values
from tests.service.web.console.pages import Page, crawl
from whytree.core import ScorecardClassifier, TreeClassifier, TreeRegressor
from whytree.service.demo import synthetic_loans

pytestmark = pytest.mark.slow

NUMBERS = ["income", "debt_to_income", "credit_score", "years_employed", "late_payments"]
LOW_SCORE = simple("credit_score", "lessThan", 640)
HIGH_SCORE = simple("credit_score", "greaterOrEqual", 640)
PMML = document(
    node(
        TRUE,
        "repaid",
        node(compound("and", LOW_SCORE, among("home", ["rent"])), "defaulted"),
        node(compound("or", HIGH_SCORE, among("home", ["rent"], "isNotIn")), "repaid"),
    ),
    {"credit_score": field("credit_score"), "home": field("home", "string", *values("own", "rent", "mortgage"))},
    noTrueChildStrategy=NULL,
)


@pytest.fixture(scope="module")
def loans():
    """The rows of `loans_data`."""
    return pd.read_csv(io.BytesIO(synthetic_loans(2000)))


@pytest.fixture(scope="module")
def fitted(loans):
    return DecisionTreeClassifier(max_leaf_nodes=8, random_state=0).fit(loans[NUMBERS], loans.status)


@pytest.fixture(scope="module")
def files(loans, fitted):
    card = ScorecardClassifier(favorable="repaid", tune={"max_splits": 8, "folds": 2})
    return {
        "pmml": PMML,
        "scikit-learn": TreeClassifier.from_sklearn(fitted).export("version"),
        "estimator": card.fit(loans[[*NUMBERS, "home"]], loans.status).export("version"),
    }


def send(api, content, name=None, **options):
    return api.post(f"/models/{name or new_name()}/import", content=content, params=options)


def imported(api, content, **options):
    return ok(api.get(f"/models/{ok(send(api, content, **options), 201)['model']}/versions/1"))


def sent(frame):
    return frame.astype(object).where(frame.notna(), None)


@pytest.mark.parametrize(
    ("tool", "prediction", "probability"),
    [
        ("knime", "Species", "P (Species={})"),
        ("rapidminer", "prediction(Species)", "confidence({})"),
        ("rattle", "Predicted_Species", "Probability_{}"),
    ],
)
def test_a_tools_file_gives_that_tools_results(api, public_data, tool, prediction, probability):
    inputs, expected = (public_data(f"pmml/{tool}.{part}.csv") for part in ("input", "expected"))
    expected = pd.read_csv(expected)
    for options in ({}, {"dataset": upload(api, inputs)["id"]}):
        version = imported(api, public_data(f"pmml/{tool}.pmml").read_bytes(), **options)
        found = decide(api, version["model"], pd.read_csv(inputs)[version["features"]])
        assert found.prediction.tolist() == expected[prediction].tolist() and not found.needs_review.any()
        assert version["classes"] == ["setosa", "versicolor", "virginica"]
        for label in version["classes"]:
            shares = [each[label] for each in found.probabilities]
            assert shares == pytest.approx(expected[probability.format(label)].tolist(), abs=1e-14)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (TreeClassifier(max_depth=4, favorable="repaid", cutoff=0.8), "status"),
        (TreeClassifier(max_depth=4, categorical_features=["late_payments"]), "purpose"),
        (TreeRegressor(max_depth=4), "loan_amount"),
        (ScorecardClassifier(tune={"max_splits": 8, "folds": 2}), "status"),
    ],
    ids=["tree", "many classes", "regression", "scorecard"],
)
def test_every_estimator_decides_on_the_server_as_it_does_itself(api, loans, loans_data, estimator, target):
    X = loans[[*NUMBERS, "home"]].assign(opened=pd.Timestamp("2020-01-01") + pd.to_timedelta(loans.index, "D"))
    X = X.assign(renting=X.home == "rent")
    file = estimator.fit(X, loans[target]).export("version")
    rows = X.assign(opened=X.opened.astype(str))
    dataset = upload(api, rows.join(loans[target]).to_csv(index=False).encode())
    for options in ({}, {"dataset": dataset["id"]}):
        found = decide(api, imported(api, file, **options)["model"], sent(rows[::5]), record=False)
        assert found.prediction.tolist() == estimator.predict(X[::5]).tolist()
        if hasattr(estimator, "classes_"):
            assert [list(each.values()) for each in found.probabilities] == estimator.predict_proba(X[::5]).tolist()


def test_a_data_set_gives_figures_ranges_and_directions(api, loans, loans_data, fitted):
    file = TreeClassifier.from_sklearn(fitted).export("version")
    later = pd.read_csv(io.BytesIO(content := synthetic_loans(900, seed=5)))
    version = imported(api, file, favorable="repaid", dataset=upload(api, content)["id"])
    address, good = f"/models/{version['model']}/versions/1", later.status == "repaid"
    leaves = [each["samples"] for each in ok(api.get(f"{address}/tree"))["nodes"] if not each["children"]]
    assert sorted(filter(None, leaves)) == sorted(np.unique(fitted.apply(later[NUMBERS]), return_counts=True)[1])
    chance = fitted.predict_proba(later[NUMBERS])[:, 1]
    assert version["metrics"]["train"]["auc"] == pytest.approx(roc_auc_score(good, chance))
    assert version["target"] == "status" and version["directions"]["credit_score"] == "increasing"
    for line in ok(api.get(f"{address}/cutoffs"))["items"]:
        assert line["approval_rate"] == pytest.approx((chance >= line["cutoff"]).mean())
    absurd = decide(api, version["model"], sent(later[NUMBERS][:1].assign(credit_score=7200)))
    assert [each["code"] for each in absurd.warnings[0]] == ["out_of_range"]


@pytest.mark.parametrize(
    ("origin", "has_rows"), [("pmml", False), ("pmml", True), ("scikit-learn", True), ("estimator", False)]
)
def test_an_imported_model_does_all_that_others_do(api, loans, loans_data, files, origin, has_rows):
    options = {"dataset": loans_data["id"], "protected": "sex"} if has_rows else {"target": "status"}
    version = imported(api, files[origin], favorable="repaid", **options)
    name, address = version["model"], f"/models/{version['model']}/versions/1"
    assert version["source"]["origin"] == origin
    assert ("no_dataset" in {each["code"] for each in version["warnings"]}) != has_rows

    rows = sent(loans[[*version["features"], "sex"]][:200])
    decisions = decide(api, name, rows)
    report_outcomes(api, decisions, loans.status)
    applicant = rows[decisions.action == "decline"].iloc[0].to_dict()
    answer = ok(api.post("/explain", json={"model": name, "features": applicant}))
    assert answer["adverse_factors"] and answer["reasons"]
    if has_rows:
        changed = applicant | answer["counterfactuals"][0]["changes"]
        assert ok(api.post("/predict", json={"model": name, "features": changed}))["favorable"]
    else:
        assert not answer["counterfactuals"] and "no data set" in answer["counterfactuals_note"]
        refused(api.get(f"{address}/drift"), 409, "no data set")
        undirected = [each for each in answer["adverse_factors"] if each["feature"] not in version["directions"]]
        assert not any(" is too " in each["text"] for each in undirected)
    assert answer["adverse_factors"][0]["text"][1:] in api.get(f"/decisions/{answer['decision_id']}/notice").text

    everyone = decide(api, name, sent(loans[version["features"]][:1000]), record=False)
    half = {"model": name, "dataset": upload(api, loans[:1000].to_csv(index=False).encode())["id"]}
    audit = finish(api, "/audits", half | {"protected": ["sex"]})["audit"]
    assert version["source"]["sha256"] in api.get(f"/audits/{audit}/report").raise_for_status().text
    for body, decided in ((half, everyone), ({"model": name, "decisions": {}}, decisions)):
        evaluation = f"/evaluations/{finish(api, '/evaluations', body)['evaluation']}"
        chances = [each["repaid"] for each in decided.probabilities]
        expected = roc_auc_score(loans.status[: len(decided)] == "repaid", chances)
        assert ok(api.get(evaluation))["auc"] == pytest.approx(expected)
        assert ("imported with no data set" in api.get(f"{evaluation}/report").raise_for_status().text) != has_rows

    rule = {"name": "low", "when": [{"feature": "credit_score", "operator": "<", "operand": 900}], "action": "decline"}
    ok(api.post(f"{address}/revise", json={"rules": [rule]}), 201)
    revision = ok(api.get(f"/models/{name}/versions/2"))
    assert revision["imported"] and revision["directions"] == version["directions"]
    assert revision["metrics"]["train"]["favorable_rate"] == (0 if has_rows else None)
    ok(api.post(f"/models/{name}/versions/2/revise", json={"refer_from": 0.3}), 201)
    assert set(decide(api, f"{name}@2", rows[:20].fillna({"credit_score": 700})).action) == {"decline"}
    assert imported(api, api.get(f"{address}/export").content)["sha256"] == version["sha256"]
    pages = crawl(api, f"/console{address}", lambda link: name in link or audit in link, alike=1)
    assert len(list(pages)) > 12
    for page in (f"audits/{audit}", evaluation[1:], f"decisions/{answer['decision_id']}"):
        Page(api.get(f"/console/{page}"))


def test_where_the_file_gives_no_prediction_a_person_decides_and_the_log_verifies(api):
    name = imported(api, PMML, favorable="repaid")["model"]
    rows = pd.DataFrame(
        {"credit_score": [639.9, 640, None, None, 700], "home": ["rent", "rent", "own", "rent", "boat"]}
    )
    found = decide(api, name, sent(rows))
    assert found.action.tolist() == ["decline", "approve", "approve", "refer", "refer"]
    assert all("gives no prediction" in each[0]["message"] for each in found.warnings[3:])
    queue = ok(api.get("/decisions", params={"model": name, "action": "refer"}))["items"]
    assert {each["decision_id"] for each in queue} == set(found.decision_id[3:])
    assert ok(api.get("/decisions/verify"))["valid"]


def test_what_cannot_be_imported_is_refused_and_stores_nothing(api, loans_data, loans_file, files, fitted):
    name, data, altered = new_name(), {"dataset": loans_data["id"]}, json.loads(files["scikit-learn"])
    altered["model"]["tree"]["threshold"][0] += 1
    for content, options, cause in [
        (PMML.replace("TreeModel", "MiningModel"), {}, "<MiningModel>"),
        (pickle.dumps(fitted), {}, "pickle"),
        (json.dumps(altered), {}, "fingerprint"),
        (PMML, {"favorable": "paid"}, "repaid"),
        (files["estimator"], {"favorable": "defaulted"}, "fitted with 'repaid'"),
        (PMML, {"protected": "sex"}, "dataset"),
        (PMML, data | {"target": "statis"}, "'status'"),
        (PMML, data | {"target": "purpose"}, "labels that the model does not know"),
        (PMML.replace("credit_score", "fico"), data, "fico"),
        (loans_file, data, "whole version"),
    ]:
        refused(send(api, content, name, **options), 422, cause)
    assert api.get(f"/models/{name}").status_code == 404


def test_the_console_imports_a_file_and_keeps_the_form_after_a_mistake(api, loans_data):
    form = {"model": new_name(), "favorable": "paid", "dataset": loans_data["id"], "protected": "sex\r\nage"}

    def post():
        return api.post("/console/import", data=form, files={"file": ("tree.pmml", PMML)}, follow_redirects=True)

    again = Page(post(), 422)
    assert "repaid" in again.text and again.field("model")["value"] == form["model"]
    form["favorable"] = "repaid"
    assert Page(post()).address == f"/console/models/{form['model']}/versions/1"
    assert ok(api.get(f"/models/{form['model']}/versions/1"))["protected"] == ["sex", "age"]
