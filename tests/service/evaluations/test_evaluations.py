import re
from datetime import UTC, datetime

import pytest
from sklearn.metrics import brier_score_loss, mean_absolute_error, roc_auc_score

from tests.client import decide, finish, ok, refused, report_outcomes, train, upload
from tests.service.web.console.pages import Page
from tests.traffic import FEATURES, small_model

pytestmark = pytest.mark.slow

MONTHLY = {"every": "month", "column": "applied_on"}
RULE = {"name": "arrears", "when": [{"feature": "late_payments", "operator": ">=", "operand": 3}], "action": "decline"}
ROLES = {"favorable": "repaid", "protected": ["age"], "bands": {"age": [62]}, "refer_from": 0.4, "rules": [RULE]}
FAMILIES = {"tree": {"tune": {"max_leaves": 8}}, "scorecard": {"family": "scorecard", "tune": {"max_splits": 16}}}


@pytest.fixture(scope="module", params=FAMILIES)
def version(request, api, loans_data):
    return train(api, loans_data, "status", **ROLES, **FAMILIES[request.param])


def evaluate(api, model, **options):
    return ok(api.get(f"/evaluations/{finish(api, '/evaluations', {'model': model, **options})['evaluation']}"))


def report_of(api, evaluation):
    return Page(api.get(f"/evaluations/{evaluation['id']}/report"))


def warned(evaluation):
    return [warning["code"] for warning in evaluation["warnings"]]


def test_later_loans_are_measured_by_month_and_the_planted_decay_is_reported(api, version, dated_loans):
    (dataset, frame), name = dated_loans, version["model"]
    found = evaluate(api, name, dataset=dataset["id"], by=MONTHLY)
    period, rows = found["periods"][2], frame[frame.applied_on.str.startswith("2025-03")]
    decided = decide(api, name, rows, record=False)
    pair = rows.status == "repaid", decided.probabilities.str["repaid"]
    assert (found["count"], period["period"], period["count"]) == (6000, "2025-03", len(rows))
    expected = roc_auc_score(*pair), brier_score_loss(*pair), decided.favorable.mean()
    assert (period["auc"], period["brier"], period["favorable_rate"]) == pytest.approx(expected)
    title = "Where purpose is business, outcomes are worse than the model states since 2025-09"
    assert found["findings"][0]["title"] == title and not found["warnings"]

    assert "has not been audited" in report_of(api, found).text
    audit = finish(api, "/audits", {"model": name})["audit"]
    report = report_of(api, found)
    said = (
        title,
        version["dataset_sha256"],
        dataset["sha256"],
        "It has a name that says sex",
        "Band by band",
        ", learned",
    )
    for words in (*said, "late_payments is at least 3", "from 40.0%", audit, "made it production"):
        assert words in report.text, words
    assert not report.all("script") and all(link["href"].startswith("#") for link in report.all("a"))
    drawing = ok(api.get(f"/models/{name}/versions/1/tree"))
    leaves = [f"#{node['id']}" for node in drawing.get("nodes", []) if not node["children"]]
    tables = [f"Table {at + 1}" for at in range(len(drawing.get("trees", [])))]
    assert all(label in report.text for label in leaves or tables)
    for page in (f"/console/models/{name}", f"/console/evaluations/{found['id']}"):
        assert title in Page(api.get(page)).text and "Between 2025-01 and 2025-12" in api.get(page).text


def test_the_test_rows_give_the_versions_own_figures(api, version):
    found, name = evaluate(api, version["model"]), version["model"]
    for figure in ("auc", "auc_interval", "ks", "brier", "accuracy", "favorable_rate_interval"):
        assert found[figure] == pytest.approx(version["metrics"]["test"][figure])
    assert (found["findings"], found["periods"], found["population"]["kind"]) == ([], [], "test_rows")
    assert ok(api.get("/evaluations", params={"model": name}))["items"][0]["auc"] == found["auc"]
    assert found["later_rows"] is False and "cannot show whether it still works" in report_of(api, found).text


def test_recorded_decisions_are_read_as_they_were_decided_and_reviewed(api, version, dated_loans):
    name, frame = version["model"], dated_loans[1][:600]
    decided, asked = decide(api, name, frame), {"decisions": {}, "by": {"every": "year"}}
    waiting = evaluate(api, name, **asked)
    assert (waiting["auc"], waiting["cause"], warned(waiting)) == (None, "No outcome is known.", ["no_outcomes"])
    assert "cannot show whether the model still works" in report_of(api, waiting).text
    overridden = decided[~decided.favorable][:5]
    for id in overridden.decision_id:
        assert api.post(f"/decisions/{id}/review", json={"favorable": True, "reason": "Known to us"}).is_success
    booked = decided[decided.favorable | decided.index.isin(overridden.index)]
    report_outcomes(api, booked, frame.status)
    found = evaluate(api, name, **asked)
    area = roc_auc_score(frame.status[booked.index] == "repaid", booked.probabilities.str["repaid"])
    assert (found["auc"], found["favorable_rate"]) == pytest.approx((area, decided.favorable.mean()))
    assert (found["reviews"]["approved"], found["reviews"]["final_approval_rate"]) == (5, len(booked) / 600)
    assert (found["outcome_count"], warned(found)) == (len(booked), ["selected_outcomes"])
    assert found["periods"][-1]["period"] == str(datetime.fromisoformat(found["created_at"]).astimezone(UTC).year)


@pytest.mark.parametrize(
    ("target", "options"),
    [("income", {"params": {"criterion": "r2", "max_depth": 1}}), ("home", {"params": {"max_depth": 2}})],
    ids=["linear leaves", "three classes"],
)
def test_regression_and_many_classes_get_the_figures_that_have_a_meaning(api, dated_loans, target, options):
    dataset, frame = dated_loans
    name = train(api, dataset, target, test_from={"column": "applied_on", "date": "2025-07-01"}, **options)["model"]
    tested = evaluate(api, name, by=MONTHLY | {"every": "quarter"})
    assert [period["period"] for period in tested["periods"]] == ["2025-Q3", "2025-Q4"]
    assert (tested["ks"], tested["favorable_rate"], tested["auc"] is None) == (None, None, target == "income")
    assert "It divides the training rows from the test rows" in report_of(api, tested).text
    frame = frame[::30]
    decided = decide(api, name, frame.reset_index(drop=True))
    report_outcomes(api, decided, frame[target].tolist())
    live = evaluate(api, name, decisions={}, by=MONTHLY)
    assert len(live["periods"]) == 12 and re.match(r"Only 1\d outcomes", live["periods"][0]["cause"])
    if target == "income":
        assert live["mae"] == pytest.approx(mean_absolute_error(frame.income.astype(float), decided.prediction))
    else:
        assert live["accuracy"] == pytest.approx((frame.home.to_numpy() == decided.prediction).mean())
    assert "Only 1" in report_of(api, live).text and api.get(f"/console/evaluations/{live['id']}").is_success


def test_gaps_in_the_dates_and_loans_that_have_not_aged_are_pointed_out(api, install, dated_loans):
    frame = dated_loans[1][:2400].copy()
    frame = frame[~frame.applied_on.str.startswith("2025-02")]
    frame.loc[(frame.applied_on >= "2025-05") & (frame.status == "repaid"), "status"] = ""
    frame.loc[:6, "applied_on"] = ""
    found = evaluate(api, install(api), dataset=upload(api, frame.to_csv(index=False).encode())["id"], by=MONTHLY)
    assert (found["periods"][1]["count"], found["periods"][1]["cause"]) == (0, "There are no rows.")
    assert {"young_outcomes", "undated_rows"} < set(warned(found))
    assert "There are no rows." in report_of(api, found).text


def test_what_cannot_be_evaluated_is_refused_at_once(api, install, dated_loans, loans_data):
    name, dated = install(api), dated_loans[0]["id"]
    mistyped = dated_loans[1][:2].assign(applied_on=["1925-01-01", "2025-01-01"]).to_csv(index=False).encode()
    for options, words in [
        ({}, "dataset"),
        ({"decisions": {}}, "no recorded decision"),
        ({"dataset": dated, "decisions": {}}, "not both"),
        ({"dataset": dated, "by": {"every": "week"}}, "by.every"),
        ({"dataset": dated, "by": {"every": "month"}}, "applied_on"),
        ({"dataset": dated, "by": MONTHLY | {"column": "income"}}, "not a column of dates"),
        ({"dataset": loans_data["id"], "by": MONTHLY}, "These rows have none"),
        ({"dataset": upload(api, mistyped)["id"], "by": MONTHLY}, "1925-01-01"),
        ({"dataset": upload(api, b"a,b\n1,2\n")["id"]}, "which the model needs"),
    ]:
        refused(api.post("/evaluations", json={"model": name, **options}), 422, words)
    refused(api.get("/evaluations/absent/report"), 404, "no evaluation")


def test_an_evaluation_is_stored_and_started_from_the_console_on_each_database(each_api):
    name = small_model(each_api)
    ok(each_api.post("/predict", json={"model": name, "features": FEATURES}))
    address = f"/console/models/{name}/versions/1/evaluate"
    assert Page(each_api.post(address, data={"by.every": "month"}), 422).field("by.column")["aria-invalid"]
    job = each_api.post(address, data={"dataset": "decisions", "by.every": "month"}).headers["location"]
    id = ok(each_api.get(job.removeprefix("/console"), params={"wait": 300}))["result"]["evaluation"]
    assert ok(each_api.get(f"{job}/progress"))["next"] == f"/console/evaluations/{id}"
    assert f"/console/evaluations/{id}" in Page(each_api.get(address)).links
    assert f'whytree_evaluation_rows{{model="{name}",version="1"}} 1.0' in each_api.get("/metrics").text
