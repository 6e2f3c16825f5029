import csv
import io
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from scipy.stats import fisher_exact

from tests.client import finish, ok, refused, train, upload
from whytree.service.demo import synthetic_loans
from whytree.service.examples import EXAMPLE_FEATURES

pytestmark = pytest.mark.slow

ROLES = {"favorable": "repaid", "protected": ["sex", "age"], "params": {"max_leaf_nodes": 12}}
BANDS = {"age": [25, 62]}


def audit(api, version, **options):
    body = {"model": f"{version['model']}@{version['version']}", **options}
    return ok(api.get(f"/audits/{finish(api, '/audits', body)['audit']}"))


def groups(result, name):
    (attribute,) = (attribute for attribute in result["attributes"] if attribute["name"] == name)
    return {group["group"]: group for group in attribute["groups"]}


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def report(api, result):
    response = api.get(f"/audits/{result['id']}/report")
    assert response.status_code == 200 and response.headers["content-type"].startswith("text/html"), response.text
    return response.text


@pytest.fixture(scope="module")
def loans_data(api):
    return upload(api, synthetic_loans(6000))


@pytest.fixture(scope="module")
def loans(api, loans_data):
    return train(api, loans_data, "status", bands=BANDS, **ROLES)


def test_a_first_audit_finds_the_planted_proxy(api, loans):
    result = audit(api, loans)
    women = groups(result, "sex")["female"]
    assert women["verdict"] == "disparity" and women["gap_by_feature"][0]["feature"] == "occupation"
    assert [proxy["feature"] for proxy in result["attributes"][0]["proxies"] if proxy["is_proxy"]] == ["occupation"]
    assert list(result["verdicts"]) == ["sex", "age", "sex & age"]
    assert list(groups(result, "age")) == ["under 25", "25 to under 62", "62 and over"]
    assert result["population"]["rows"] == loans["metrics"]["test"]["rows"]
    favored = sum(group["favorable_count"] for group in groups(result, "sex & age").values())
    assert favored / result["population"]["rows"] == pytest.approx(loans["metrics"]["test"]["favorable_rate"])
    assert result["findings"][0]["code"] == "disparity"


def test_naming_the_worst_treated_group_as_reference_does_not_hide_its_gap(api, loans):
    for reference, code in [("female", "reference_behind"), ("male", "disparity")]:
        findings = audit(api, loans, protected=["sex"], reference={"sex": reference})["findings"]
        assert {each["code"] for each in findings} & {"reference_behind", "disparity", "no_disparity"} == {code}
        assert findings[0]["code"] == code and findings[0]["title"].endswith("less often than “male”")


def test_a_small_favored_group_does_not_hide_the_gap_of_the_default_reference(api):
    """Everyone with a score of 1 is approved: all 60 in the north, and half of those in the east and in the west."""
    frame = pd.DataFrame({"area": ["north"] * 60 + ["east"] * 1000 + ["west"] * 1000})
    frame["score"] = np.where(frame.area == "north", 1, frame.index % 2)
    frame["status"] = np.where(frame.score, "repaid", "defaulted")
    dataset = upload(api, frame.to_csv(index=False).encode())
    version = train(api, dataset, "status", favorable="repaid", protected=["area"], params={"max_depth": 1})
    result = audit(api, version, dataset=dataset["id"])
    assert "with the group that is ahead as the reference" in api.get(f"/audits/{result['id']}/report").text
    (found,) = (each for each in result["findings"] if each["attribute"] == "area")
    assert found["code"] == "reference_behind" and found["title"].endswith("less often than “north”")
    assert "Audit again with “north” as the reference." in " ".join(found["points"])


def test_equal_approvals_do_not_hide_that_one_group_is_declined_where_the_other_is_referred(api):
    frame = pd.DataFrame({"area": ["east"] * 1000 + ["west"] * 1000})
    frame["score"] = frame.index % 2
    frame["desk"] = np.where((frame.area == "east") & (frame.score == 0), "branch", "online")
    frame["status"] = np.where(frame.score, "repaid", "defaulted")
    dataset = upload(api, frame.to_csv(index=False).encode())
    rule = {"name": "seen", "action": "refer", "when": [{"feature": "desk", "operator": "in", "operand": ["branch"]}]}
    options = {"favorable": "repaid", "protected": ["area"], "features": ["score"], "params": {"max_depth": 1}}
    result = audit(api, train(api, dataset, "status", rules=[rule], **options), dataset=dataset["id"])
    assert result["verdicts"]["area"] == "no_disparity"
    first = result["findings"][0]
    assert first["code"] == "decline_disparity"
    assert first["title"] == "By area, “west” is declined more often than “east”"
    assert "the ratio is 0.50" in first["points"][1]
    (warning,) = (each for each in result["warnings"] if each["code"] == "many_referred")
    assert warning["message"].startswith("25% of the rows are referred")
    assert "is declined more often" in api.get(f"/audits/{result['id']}/report").text


def test_an_attribute_that_no_applicant_was_sent_with_gets_one_warning(api, loans_data):
    version = train(api, loans_data, "status", bands=BANDS, **ROLES)
    ok(api.post("/predict", json={"model": version["model"], "features": EXAMPLE_FEATURES}))
    (warning,) = (each for each in audit(api, version, decisions={})["warnings"] if each["column"] == "sex")
    assert warning["code"] == "one_group" and "Send it with each applicant" in warning["message"]


def test_explain_names_the_proxy_on_the_path(api, loans):
    answer = ok(api.post("/explain", json={"model": loans["model"], "features": EXAMPLE_FEATURES, "record": False}))
    block = answer["fairness"]
    assert [(proxy["feature"], proxy["attribute"]) for proxy in block["proxies_on_path"]] == [("occupation", "sex")]
    in_leaf = sum(group["count"] for group in block["groups"] if group["attribute"] == "sex")
    assert (block["protected_on_path"], in_leaf) == ([], answer["path"][-1]["samples"])


def test_figures_that_need_outcomes_of_the_refused_are_null_while_only_the_approved_have_them(api, loans_data):
    version = train(api, loans_data, "status", bands=BANDS, **ROLES)
    rows = list(csv.DictReader(io.StringIO(synthetic_loans(400, seed=3).decode())))
    body = {"model": version["model"], "rows": [{"features": row} for row in rows]}
    decided = list(zip(ok(api.post("/predict/batch", json=body))["results"], rows, strict=True))
    approved, others = ([pair for pair in decided if pair[0]["favorable"] is side] for side in (True, False))
    needing = ["true_positive_rate", "false_positive_rate", "equal_opportunity_gap", "equalized_odds_gap", "auc"]
    needing += ["label_rate", "label_impact_ratio"]
    for known, selected in ((approved, True), (others[:3], True), (others, False)):
        outcomes = [{"decision_id": answer["decision_id"], "outcome": row["status"]} for answer, row in known]
        ok(api.post("/outcomes", json={"rows": outcomes}))
        result = audit(api, version, decisions={}, protected=["sex"])
        women = groups(result, "sex")["female"]
        assert {women[name] is None for name in needing} == {selected}
        assert women["precision"] == np.mean(
            [row["status"] == "repaid" for _, row in approved if row["sex"] == "female"]
        )
        assert ("selected_outcomes" in [warning["code"] for warning in result["warnings"]]) == selected
        assert ("need outcomes of both" in report(api, result)) == selected


def test_an_unprotected_column_is_grouped_whatever_its_letter_case(api):
    rows = [(at, ["North", "NORTH", "North", "South"][at % 4], "ab"[at % 3 == 0]) for at in range(24)]
    data = upload(api, table(("x", "region", "y"), *rows))
    version = train(api, data, "y", features=["x"], favorable="a", params={"max_depth": 1})
    sent = [{"features": {"x": x, "region": region}} for x, region, _ in rows]
    ok(api.post("/predict/batch", json={"model": version["model"], "rows": sent}))
    for population in ({"dataset": data["id"]}, {"decisions": {}}):
        found = groups(audit(api, version, protected=["region"], **population), "region")
        assert {name: group["count"] for name, group in found.items()} == {"North": 18, "South": 6}


def test_the_thousand_applications_are_flagged_and_the_audit_is_kept(each_api):
    rows = [("F", "granted" if at < 10 else "refused") for at in range(500)]
    rows += [("M", "granted" if at < 300 else "refused") for at in range(500)]
    data = upload(each_api, table(("gender", "result"), *rows))
    options = {"favorable": "granted", "protected": ["gender"], "features": ["gender"], "test_fraction": 0}
    version = train(each_api, data, "result", params={}, **options)
    refused(each_api.post("/audits", json={"model": version["model"]}), 422, "no test rows", "dataset")
    result = audit(each_api, version, dataset=data["id"])
    women = groups(result, "gender")["F"]
    assert (women["verdict"], women["impact_ratio"]) == ("disparity", 0)
    assert women["label_impact_ratio"] == pytest.approx(10 / 300)
    (use,) = result["protected_features"]
    assert (use["splits"], use["changed"], use["to_favorable"]) == ([0], 1000, 500)

    page = report(each_api, result)
    train(each_api, data, "result", version["model"], params={"min_samples_leaf": 600}, promote=True, **options)
    assert ok(each_api.get(f"/audits/{result['id']}")) == result and report(each_api, result) == page
    listed = [ok(each_api.get("/audits", params={"model": version["model"] + at}))["items"] for at in ("", "@2")]
    assert [[item["id"] for item in items] for items in listed] == [[result["id"]], []]


def test_adult_matches_fairlearn_and_names_relationship(api, public_data):
    data, frame = upload(api, public_data("adult.csv")), pd.read_csv(public_data("adult.csv"))
    options = {"favorable": ">50K", "protected": ["sex", "race"], "params": {"max_leaf_nodes": 64}}
    version = train(api, data, "income", exclude=["fnlwgt"], **options)
    result = audit(api, version, dataset=data["id"], reference={"sex": "Male", "race": "white"})
    decided = []
    for start in range(0, len(frame), 5000):
        rows = [{"features": row} for row in frame[start : start + 5000].to_dict("records")]
        answer = ok(api.post("/predict/batch", json={"model": version["model"], "rows": rows, "record": False}))
        decided += [row["favorable"] for row in answer["results"]]
    decided = np.array(decided)
    rates = {
        "favorable_rate": selection_rate,
        "true_positive_rate": true_positive_rate,
        "false_positive_rate": false_positive_rate,
    }
    by = {"sex": frame.sex, "race": frame.race, "sex & race": frame.sex + " & " + frame.race}
    for (name, values), reference in zip(by.items(), ("Male", "White", "Male & White"), strict=True):
        outcome = (frame.income == ">50K") * 1
        theirs = MetricFrame(metrics=rates, y_true=outcome, y_pred=decided * 1, sensitive_features=values).by_group
        assert set(groups(result, name)) == set(theirs.index)
        for label, group in groups(result, name).items():
            assert {rate: group[rate] for rate in rates} == pytest.approx(dict(theirs.loc[label]))
            ratio = theirs.favorable_rate[label] / theirs.favorable_rate[reference]
            assert group["impact_ratio"] == pytest.approx(ratio)
            assert sum(part["gap"] for part in group["gap_by_split"]) == pytest.approx(group["gap"])
            counts = [[(decided[values == who] == side).sum() for side in (1, 0)] for who in (label, reference)]
            assert group["is_reference"] or group["p_value"] == pytest.approx(fisher_exact(counts).pvalue)
    women, proxy = groups(result, "sex")["Female"], result["attributes"][0]["proxies"][0]
    assert (proxy["feature"], proxy["used"]) == ("relationship", True) and 0.85 < proxy["strength"] < 0.9
    assert women["gap_by_split"][0]["feature"] == women["gap_by_feature"][0]["feature"] == "relationship"
    assert women["gap_by_feature"][0]["gap"] / women["gap"] > 0.5


def test_recorded_decisions_are_audited_with_their_outcomes(api, loans_data):
    first = train(api, loans_data, "status", bands=BANDS, **ROLES)
    name = train(api, loans_data, "status", first["model"], seed=1, **ROLES)["model"]
    refused(api.post("/audits", json={"model": name, "decisions": {}}), 422, "no recorded decision")
    people = [{"sex": "female"}] * 5 + [{"sex": "male", "credit_score": 820}] * 3 + [{"sex": "nonbinary"}, {}]
    rows = [{"features": EXAMPLE_FEATURES | person} for person in people]
    answers = ok(api.post("/predict/batch", json={"model": name, "rows": rows}))["results"]
    ok(api.post("/predict/batch", json={"model": f"{name}@2", "rows": rows[:4]}))
    for answer, outcome in zip(answers, ["repaid", "defaulted", "defaulted"], strict=False):
        ok(api.post("/outcomes", json={"decision_id": answer["decision_id"], "outcome": outcome}))

    result = audit(api, first, decisions={"from": "2020-01-01"}, protected=["sex"])
    found = groups(result, "sex")
    counts = {label: group["count"] for label, group in found.items()}
    assert counts == {"female": 5, "male": 3, "nonbinary": 1, "(missing)": 1}
    assert sum(group["favorable_count"] for group in found.values()) == sum(row["favorable"] for row in answers)
    assert (found["female"]["label_rate"], found["male"]["label_rate"]) == (pytest.approx(1 / 3), None)
    assert result["population"]["other_versions"] == 4 and result["population"]["from"].startswith("2020-01-01")
    assert {"other_versions", "partial_outcomes", "missing_group"} <= {each["code"] for each in result["warnings"]}
    assert "recorded decisions" in report(api, result)
    refused(api.post("/audits", json={"model": name, "decisions": {"to": "2020-01-01"}}), 422, "from", "to")


def test_another_data_set_may_lack_outcomes_and_bring_its_own_attribute(api, loans):
    frame = pd.read_csv(io.BytesIO(synthetic_loans(300, seed=1))).drop(columns="status")
    data = upload(api, frame.assign(region=np.arange(300) % 3).to_csv(index=False).encode())
    result = audit(api, loans, dataset=data["id"], protected=["region"], reference={"region": 2.0})
    assert result["attributes"][0]["reference"] == "2"
    assert [group["true_positive_rate"] for group in groups(result, "region").values()] == [None] * 3
    assert "No outcome is known" in report(api, result)


def test_a_counterexample_on_age_is_confirmed_by_predict(api, loans_data):
    features = ["age", "income", "credit_score", "occupation"]
    version = train(api, loans_data, "status", features=features, bands=BANDS, **ROLES | {"params": {"max_depth": 9}})
    result = audit(api, version)
    example = result["age_check"]["counterexample"]
    for side, favorable in (("younger", True), ("older", False)):
        body = {"model": version["model"], "features": example["features"] | {"age": example[side]["age"]}}
        assert ok(api.post("/predict", json=body))["favorable"] is favorable
    assert example["younger"]["age"] < 62 <= example["older"]["age"]
    assert "made-up applicant" in report(api, result)
    rising = train(api, loans_data, "status", features=features, monotonic={"age": "increasing"}, bands=BANDS, **ROLES)
    assert audit(api, rising)["age_check"]["holds"]


def test_regression_gets_score_gaps(api, loans_data):
    options = {"features": ["occupation", "income"], "protected": ["occupation", "sex"], "params": {"max_depth": 5}}
    result = audit(api, train(api, loans_data, "credit_score", **options), reference={"sex": "male"})
    women = groups(result, "sex")["female"]
    assert women["impact_ratio"] is None and women["score_gap_interval"][0] < women["score_gap"]
    assert women["gap"] == pytest.approx(women["mean_score"] - groups(result, "sex")["male"]["mean_score"])
    assert "Mean prediction" in report(api, result)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"protected": ["sexx"]}, ["sexx", "'sex'"]),
        ({"protected": []}, ["protected"]),
        ({"protected": ["income"]}, ["income", "bands"]),
        ({"reference": {"sex": "woman"}}, ["woman", "'female'"]),
        ({"reference": {"race": "x"}}, ["race", "'sex'"]),
        ({"bands": {"age": [62, 25]}}, ["rising"]),
        ({"bands": {"sex": [1]}}, ["categorical"]),
        ({"bands": {"income": [1]}}, ["income", "protected"]),
        ({"bands": {"age": [200]}, "reference": {"age": "200 and over"}}, ["under 200"]),
        ({"intersections": [["sex", "sex"]]}, ["once"]),
        ({"age_feature": "home"}, ["numeric"]),
        ({"threshold": 0}, ["threshold"]),
        ({"dataset": "x", "decisions": {}}, ["not both"]),
        ({"group": "sex"}, ["group"]),
    ],
)
def test_bad_requests_are_refused_before_queueing(api, loans, options, words):
    refused(api.post("/audits", json={"model": loans["model"], **options}), 422, *words)


def test_what_the_version_lacks_is_asked_for(api, loans_data):
    version = train(api, loans_data, "status", protected=["sex"], params={"max_depth": 1})
    refused(api.post("/audits", json={"model": version["model"]}), 422, "favorable", "'repaid'")
    refused(api.post("/audits", json={"model": train(api, loans_data, "status", **ROLES)["model"]}), 422, "bands")
    refused(api.get("/audits/absent"), 404, "absent")
    refused(api.get("/audits/absent/report"), 404, "absent")


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_a_report_that_needs_nothing_else(api):
    names = ["<script>alert(1)</script>", "$x^$ & </svg><img src=x>", '{{7*7}} "女性"']
    rows = [(names[at % 3], names[at % 3] if at % 7 else "z", at % 3 == 0) for at in range(900)]
    data = upload(api, table(("<u>group</u>", "<i>job</i>", "good"), *rows), name="<video>.csv")
    version = train(api, data, "good", favorable="True", protected=["<u>group</u>"], params={})
    page = Parsed(report(api, audit(api, version)))
    assert not page.tags & {"script", "img", "u", "i", "video"} and "svg" in page.tags
    assert all(name in page.text for name in names)
    assert all(link.startswith(("#", "data:")) for link in page.links)


def test_an_audit_where_nobody_is_approved_still_reports(api, loans_data):
    result = audit(api, train(api, loans_data, "status", cutoff=1, bands=BANDS, **ROLES))
    assert set(result["verdicts"].values()) == {"insufficient_evidence"}
    assert {group["impact_ratio"] for group in groups(result, "sex").values()} == {None}
    assert "no ratio can be worked out" in report(api, result)
