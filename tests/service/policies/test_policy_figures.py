"""Inputs, derived fields and grades in evaluations, comparisons, audits, readiness, alternatives and reports."""

import numpy as np
import pandas as pd
import pytest

from tests.client import finish, ok, refused, report_outcomes, train
from tests.service.ledger.steps import review
from tests.service.random_versions import address, reference, revised, upload_frame

GRADES = [
    {"name": "A", "from_probability": 0.85, "terms": {"apr": 8, "limit": 20_000}},
    {"name": "B", "from_probability": 0, "terms": {"apr": 14, "limit": 5000}},
]
FRAUD = {"name": "fraud", "action": "decline", "when": [{"feature": "fraud", "operator": "in", "operand": ["yes"]}]}
FRAUD_INPUT = {"fraud": {"values": ["yes", "no"]}}
RATIO = {"ratio": "loan / income"}
YEARS = "(applied_on - date_of_birth) / 365.25"
SMALL = {"favorable": "good", "params": {"max_leaf_nodes": 8, "min_samples_leaf": 40}, "cutoff": 0.6}


def loans(rows, seed):
    """Synthetic loans whose risk lies in a ratio, in dependents and in old age. Women have less income."""
    rng = np.random.default_rng(seed)
    female = rng.random(rows) < 0.5
    years = rng.uniform(20, 80, rows)
    frame = pd.DataFrame(
        {
            "loan": np.round(rng.lognormal(9.2, 0.5, rows)),
            "income": np.round(rng.lognormal(10.8 - 0.4 * female, 0.3)),
            "dependents": rng.integers(0, 4, rows),
            "sex": np.where(female, "female", "male"),
            "applied_on": pd.Timestamp.now().strftime("%Y-%m-%d"),
            "date_of_birth": (pd.Timestamp.now() - pd.to_timedelta(years * 365.25, "D")).strftime("%Y-%m-%d"),
        }
    )
    log_odds = 4 - 6 * frame.loan / frame.income - 0.5 * frame.dependents - 2 * (years > 68)
    frame["income"] = frame.income.where(rng.random(rows) > 0.06)
    return frame.assign(status=np.where(rng.logistic(size=rows) < log_odds, "good", "bad"))


def age_of(frame):
    return (pd.to_datetime(frame.applied_on) - pd.to_datetime(frame.date_of_birth)).dt.days / 365.25


@pytest.fixture(scope="module")
def dataset(api):
    return upload_frame(api, loans(2500, 0))


@pytest.fixture(scope="module")
def version(api, dataset):
    policy = {"derived": RATIO, "inputs": FRAUD_INPUT, "rules": [FRAUD], "grades": GRADES}
    return train(api, dataset, "status", features=["ratio", "dependents"], protected=["sex"], **SMALL, **policy)


@pytest.fixture(scope="module")
def per_head(api, dataset):
    """A version that reaches a protected column only through a formula."""
    options = {"features": ["loan", "per_head"], "protected": ["dependents"], "grades": GRADES}
    return train(api, dataset, "status", derived={"per_head": "income / (1 + dependents)"}, **SMALL, **options)


def ask(api, version, frame, record=False):
    sent = frame.drop(columns="status").astype(object)
    rows = [{"features": row | {"fraud": "no"}} for row in sent.where(sent.notna(), None).to_dict("records")]
    body = {"model": reference(version), "record": record, "rows": rows}
    return pd.DataFrame(ok(api.post("/predict/batch", json=body))["results"])


def run(api, route, version, **options):
    id = finish(api, route, {"model": reference(version), **options})[route.strip("/s")]
    assert api.get(f"/console{route}/{id}").status_code == 200
    return ok(api.get(f"{route}/{id}")), api.get(f"{route}/{id}/report").raise_for_status().text


def compare(api, baseline, candidate, **options):
    return ok(
        api.post("/comparisons", json={"baseline": reference(baseline), "candidate": reference(candidate), **options})
    )


def concerns(api, version):
    return {each["code"]: each for each in ok(api.get(f"{address(version)}/readiness"))["concerns"]}


def by_code(notices):
    return {each["code"]: each for each in notices}


def over(name, limit):
    return {"name": name, "action": "decline", "when": [{"feature": name, "operator": ">", "operand": limit}]}


def test_recorded_decisions_are_evaluated_in_the_grade_of_their_day(api, version):
    later = revised(
        api, version, grades=[GRADES[0] | {"terms": {"apr": 9, "limit": 20_000}}, GRADES[1] | {"name": "C"}]
    )
    frame = loans(400, 1)
    told = pd.concat([ask(api, version, frame[:200], True), ask(api, later, frame[200:], True)], ignore_index=True)
    appeal = told.index[told.action == "decline"][0]
    ok(review(api, told.loc[appeal], True))
    told.loc[appeal, ["action", "grade"]] = "approve", "B"
    approved = told[told.action == "approve"]
    outcomes = frame.status.where(told.grade != "A", "bad")
    report_outcomes(api, approved, outcomes)
    evaluation, report = run(api, "/evaluations", later, decisions={})
    assert [line["grade"] for line in evaluation["grades"]] == ["A", "C", "B"]
    for line in evaluation["grades"]:
        own = approved.index[approved.grade == line["grade"]]
        assert (line["count"], line["bad_rate"]) == (len(own), pytest.approx((outcomes[own] == "bad").mean()))
    assert evaluation["grades"][0]["terms"] == {"limit": 20_000}
    assert {"grade_calibration", "grade_order"} <= by_code(evaluation["findings"]).keys()
    assert "The model scores it through ratio." in report and "One of yes, no" in report

    # No recorded decision was sent a new input, so its rule cannot be counted.
    inputs = FRAUD_INPUT | {"arrears": {"type": "numeric"}}
    found = compare(api, later, revised(api, later, inputs=inputs, rules=[FRAUD, over("arrears", 0)]), decisions={})
    assert (
        found["overall"]["changed"] == 0 and "'arrears'" in by_code(found["warnings"])["rules_not_counted"]["message"]
    )


def test_each_version_of_a_comparison_uses_its_own_formula(api, version):
    capped = {"rules": [over("size", 12_000)], "inputs": {}}
    baseline = revised(api, version, derived={"size": "loan * 1"}, **capped)
    grades = [{"name": "A", "from_probability": 0.92, "terms": {"apr": 7, "limit": 20_000}}, GRADES[1]]
    candidate = revised(api, baseline, derived={"size": "loan / 2"}, grades=grades)
    frame = loans(300, 2)
    found = compare(api, baseline, candidate, dataset=upload_frame(api, frame)["id"])
    assert (
        found["overall"]["changed"] == (ask(api, baseline, frame).action != ask(api, candidate, frame).action).sum() > 0
    )
    assert [change["text"] for change in found["policy_changes"]] == [
        "The derived field size is loan / 2, and was loan * 1.",
        "The grade “A” starts at a probability of 92%, and started at a probability of 85%.",
        "In the grade “A”, apr is 7, and was 8.",
    ]
    page = api.get(f"/console{address(candidate)}/compare", params={"baseline": baseline["version"]})
    assert "Moves between grades" in page.text and "Mean terms" in page.text
    for pair in ((version, baseline), (baseline, version)):
        assert reference(version) in by_code(compare(api, *pair)["warnings"])["rules_not_counted"]["message"]


def test_readiness_blocks_what_would_break_productions_backend(api, version):
    ok(api.put(f"/models/{version['model']}/aliases/production", json={"version": version["version"]}))
    clash = concerns(api, revised(api, version, inputs={}, rules=[], derived={"fraud": "loan * 0"}))
    assert clash["derived_input"]["blocking"] and not {"new_input", "changed_input"} & clash.keys()
    assert "new_input" not in concerns(api, revised(api, version, derived={"double": "loan * 2"}))
    bare = concerns(api, revised(api, version, inputs={}, rules=[], grades=[]))
    assert bare["terms_dropped"]["blocking"] and "input fraud is no longer read" in bare["policy_dropped"]["text"]
    narrowed = concerns(api, revised(api, version, inputs={"fraud": {"values": ["yes"]}}, grades=GRADES[:1]))
    assert narrowed["changed_input"]["blocking"] and narrowed["ungraded"]["blocking"]


def test_readiness_says_that_an_income_of_0_pays_until_a_rule_stops_it(api, version):
    frame = loans(200, 3).dropna()
    assert (
        (ask(api, version, frame).action == "decline") & (ask(api, version, frame.assign(income=0)).action == "approve")
    ).any()
    assert "A 0 in 'income' makes 'ratio' missing" in concerns(api, version)["zero_pays"]["text"]
    for when in ({"feature": "ratio", "operator": "is_missing"}, {"feature": "income", "operator": "<", "operand": 1}):
        assert "zero_pays" not in concerns(
            api, revised(api, version, rules=[{"name": "x", "action": "refer", "when": [when]}])
        )


def test_an_audit_finds_a_gap_in_terms(api, dataset, version):
    audit, report = run(api, "/audits", version, dataset=dataset["id"])
    found = by_code(audit["findings"])["term_gap"]
    assert (found["level"], found["attribute"]) == ("concern", "sex")
    apr, limit = audit["attributes"][0]["terms"][0]["terms"]
    assert apr["gap"] > 0 > limit["gap"] and "Terms, among approvals" in report
    assert "rules_not_counted" in by_code(audit["warnings"])


def test_a_formula_that_uses_a_protected_column_is_direct_use(api, per_head):
    frame = loans(300, 4)
    audit, report = run(api, "/audits", per_head, dataset=upload_frame(api, frame)["id"])
    own = ask(api, per_head, frame)
    others = [ask(api, per_head, frame.assign(dependents=count)) for count in range(4)]
    action, grade = (
        np.any([each[name].fillna("") != own[name].fillna("") for each in others], axis=0)
        for name in ("action", "grade")
    )
    (use,) = audit["protected_features"]
    assert (use["changed"], use["regraded"]) == ((action | grade).sum(), (grade & ~action).sum()) and use["regraded"]
    assert "the formula per_head = income / (1 + dependents)" in report
    blocked = concerns(api, per_head)["protected_feature"]
    assert blocked["blocking"] and "decides on it through the formula per_head" in blocked["text"]
    features = {"loan": 9000, "income": 30_000, "dependents": 1}
    told = ok(api.post("/explain", json={"model": reference(per_head), "features": features, "record": False}))
    assert told["fairness"]["protected_on_path"] == ["dependents"]


@pytest.mark.parametrize(
    ("name", "operator", "limit", "finding", "concern"),
    [
        ("age", ">", 70, "age_fails", "age_counts_against"),
        ("age", "<", 21, "age_holds", None),
        ("age", "<", 25, "age_holds", "age_in_rule"),
        ("span", ">", 70, "age_fails", "age_in_formula"),
        ("span", "<", 21, "age_in_formula", "age_in_formula"),
    ],
)
def test_age_that_is_worked_out_from_a_date_of_birth_is_checked(api, version, name, operator, limit, finding, concern):
    rule = {"name": "limit", "action": "decline", "when": [{"feature": name, "operator": operator, "operand": limit}]}
    ruled = revised(api, version, derived={name: YEARS}, rules=[rule])
    found = concerns(api, ruled)
    assert [code for code in found if code.startswith("age_")] == ([concern] if concern else [])
    assert not found.get("protected_rule", {}).get("blocking")
    audit, _ = run(api, "/audits", ruled)
    assert [each["code"] for each in audit["findings"] if each["code"].startswith("age_")] == [finding]


def test_a_rule_on_the_date_of_birth_is_named_and_voids_the_assurance_about_a_derived_age(api):
    options = {"derived": {"age": YEARS}, "features": ["loan", "age"], "monotonic": {"age": "increasing"}}
    young = upload_frame(api, (frame := loans(2500, 0)).assign(status=frame.status.mask(age_of(frame) < 30, "bad")))
    scoring = train(api, young, "status", **SMALL, **options)
    assert "Nobody gets a worse decision" in concerns(api, scoring)["age_scored"]["text"]
    born = {"feature": "date_of_birth", "operator": "<", "operand": "1955-01-01"}
    ruled = revised(api, scoring, rules=[{"name": "old", "action": "decline", "when": [born]}])
    found = concerns(api, ruled)
    assert "age_counts_against" in found and "Nobody" not in found["age_scored"]["text"]
    check = run(api, "/audits", ruled, protected=["sex"])[0]["age_check"]
    assert (check["holds"], check["rules"], check["formulas"]) == (False, ["old"], {})


def test_a_revision_of_prices_does_not_clear_what_an_audit_found(api, dataset):
    audited = train(api, dataset, "status", features=["loan", "income"], protected=["sex"], **SMALL)
    frame = loans(1000, 3)
    unequal = upload_frame(api, frame.assign(loan=frame.loan.mask(frame.sex == "female", 30_000)))["id"]
    assert run(api, "/audits", audited, dataset=unequal)[0]["verdicts"]["sex"] == "disparity"
    priced = revised(api, audited, grades=GRADES)
    found = concerns(api, priced)
    assert "not_audited" in found and found["audit_concern"]["text"].startswith("From an audit of version 1, which")
    run(api, "/audits", priced, dataset=unequal)
    assert concerns(api, priced)["audit_concern"]["text"].startswith("From the latest audit")


def test_an_audit_counts_the_outcome_of_a_row_with_no_weight(api):
    def weighted(seed):
        return upload_frame(api, loans(1000, seed).assign(w=np.arange(1000) % 10))

    version = train(api, weighted(0), "status", features=["loan", "dependents"], protected=["sex"], weight="w", **SMALL)
    later = weighted(1)["id"]
    audit, _ = run(api, "/audits", version, dataset=later)
    assert sum(group["outcome_count"] for group in audit["attributes"][0]["groups"]) == 1000
    assert "partial_outcomes" not in by_code(audit["warnings"])
    evaluation, _ = run(api, "/evaluations", version, dataset=later)
    assert evaluation["outcome_count"] == 900
    assert any(
        "100 of the 1,000 rows is not known, or has a weight of 0" in str(each) for each in evaluation["warnings"]
    )


def test_a_derived_field_is_refused_by_name_where_only_a_column_will_do(api, dataset, version):
    audit, _ = run(api, "/audits", version, protected=["ratio"], bands={"ratio": [0.3]})
    page = api.get(f"/console/audits/{audit['id']}").text
    assert "Audit by one of its parts" in page and "Search for alternatives</button>" not in page
    refused(api.post("/alternatives", json={"model": reference(version), "attribute": "ratio"}), 422, "loan / income")
    body = {"model": "m", "dataset": dataset["id"], "target": "status", "derived": RATIO, "protected": ["ratio"]}
    refused(api.post("/train", json=body), 422, "'ratio' is derived")


def test_a_terms_name_stays_plain_in_the_name_of_its_download(api, version):
    priced = revised(api, version, grades=[{"name": "A", "from_probability": 0, "terms": {'fee "€"': 5}}])
    link = f"/console{address(priced)}/download/sql"
    disposition = api.get(link, params={"output": 'term_fee "€"'}).raise_for_status().headers["content-disposition"]
    assert disposition == f'attachment; filename="{priced["model"]}-{priced["version"]}-term_fee____.sql"'


def test_groups_can_be_made_by_a_derived_field(api, version):
    aged = revised(api, version, derived={"days": "applied_on - date_of_birth", "age": "days / 365.25"})
    frame = loans(400, 5)
    approved = ask(api, aged, frame, record=True).action == "approve"
    is_older = age_of(frame) >= 62
    expected = [(sum(rows), pytest.approx(approved[rows].mean())) for rows in (~is_older, is_older)]
    stale = upload_frame(api, frame.assign(age=30, fraud="no"))  # a file's own column of that name is not used
    for rows in ({"dataset": stale["id"]}, {"decisions": {}}):
        audit, _ = run(api, "/audits", aged, protected=["age"], bands={"age": [62]}, **rows)
        (attribute,) = audit["attributes"]
        assert [(group["count"], group["favorable_rate"]) for group in attribute["groups"]] == expected


def test_an_alternative_needs_no_part_that_is_withheld_and_keeps_the_grades(api, per_head):
    baseline = revised(api, per_head, grades=GRADES[:1], cutoff=0.8)
    result = finish(api, "/alternatives", {"model": reference(baseline), "attribute": "dependents", "targets": [0.85]})
    assert result["candidates"] and "ungraded" in by_code(result["warnings"])
    for each in result["candidates"]:
        candidate = ok(api.get(address(baseline | {"version": each["version"]})))
        assert (candidate["features"], candidate["derived"], candidate["grades"]) == (["loan"], {}, baseline["grades"])


def test_a_counterexample_on_a_derived_age_can_be_confirmed(api, dataset):
    made = train(api, dataset, "status", derived={"age": YEARS} | RATIO, features=["age", "ratio"], **SMALL)
    audit, report = run(api, "/audits", made, protected=["sex"])
    example = audit["age_check"]["counterexample"]
    assert example["features"] == {} and "choose parts that give these values" in report
    for side in (example["younger"], example["older"]):
        born = pd.Timestamp("2026-01-01") - pd.Timedelta(days=side["age"] * 365.25)
        dates = {"applied_on": "2026-01-01", "date_of_birth": born.ceil("s").isoformat()}
        features = dates | {"loan": example["derived"]["ratio"] * 2**15, "income": 2**15}
        answer = ok(api.post("/predict", json={"model": reference(made), "features": features, "record": False}))
        assert answer["prediction"] == side["prediction"]


def test_a_cards_validation_report_states_the_policys_inputs(api, dataset):
    card = {"family": "scorecard", "features": ["loan"], "tune": {"max_splits": 2, "folds": 2}}
    version = train(api, dataset, "status", favorable="good", inputs=FRAUD_INPUT, rules=[FRAUD], **card)
    assert "The input fraud is one of {yes, no}." in run(api, "/evaluations", version)[1]


def test_a_grade_from_zero_is_the_same_as_a_score_and_as_a_probability(api):
    options = {"favorable": "good", "family": "scorecard", "tune": {"max_splits": 4, "folds": 2}}
    card = train(api, upload_frame(api, loans(600, 3)), "status", grades=[GRADES[1]], **options)
    by_score = revised(api, card, grades=[{"name": "B", "from_score": 0, "terms": GRADES[1]["terms"]}])
    assert compare(api, card, by_score)["policy_changes"] == []
