"""Rules, the refer band, the table of cutoffs and revisions, through the API."""

import io

import pandas as pd
import pytest

from tests.client import finish, new_name, ok, refused, train, upload
from whytree.service.demo import synthetic_loans

pytestmark = pytest.mark.slow

LATE = {
    "name": "arrears",
    "when": [{"feature": "late_payments", "operator": ">=", "operand": 3}],
    "action": "decline",
    "reason": "=Three or more <b>late</b> payments",
    "reason_code": "K1",
}
BUSINESS = {
    "name": "large business loan",
    "when": [
        {"feature": "purpose", "operator": "in", "operand": ["Business"]},
        {"feature": "loan_amount", "operator": ">", "operand": 20000},
    ],
    "action": "refer",
}
OPTIONS = {"favorable": "repaid", "protected": ["sex", "age"], "exclude": ["late_payments", "purpose"]}


@pytest.fixture(scope="module")
def book():
    return pd.read_csv(io.BytesIO(synthetic_loans(2000)))


@pytest.fixture(scope="module")
def plain(api, loans_data):
    """Tested on the very rows of `book`, so that every figure can be worked out from a scoring."""
    info = {"income": {"label": "annual income", "reason_code": "R1"}}
    options = {"params": {"max_depth": 4}, "test_dataset": loans_data["id"], "feature_info": info}
    return train(api, loans_data, "status", **OPTIONS, **options)


def address(version):
    return f"/models/{version['model']}/versions/{version['version']}"


def reference(version):
    return f"{version['model']}@{version['version']}"


def revised(api, version, **changes):
    return ok(api.get(address(ok(api.post(f"{address(version)}/revise", json=changes), 201))))


@pytest.fixture(scope="module")
def ruled(api, plain):
    return revised(api, plain, cutoff=0.7, refer_from=0.55, rules=[LATE, BUSINESS], notice={"heading": "A lender"})


def applicants(book):
    return [{"features": row} for row in book.astype(object).where(book.notna(), None).to_dict("records")]


def scored(api, version, dataset):
    result = finish(api, "/scorings", {"model": reference(version), "dataset": dataset["id"]})
    return pd.read_csv(
        io.BytesIO(api.get(result["download"]).content), keep_default_na=False, float_precision="round_trip"
    )


def test_decisions_and_scorings_follow_the_policy(api, ruled, book, loans_data):
    body = {"model": reference(ruled), "rows": applicants(book), "record": False}
    decided = pd.DataFrame(ok(api.post("/predict/batch", json=body))["results"])
    chance = decided.probabilities.str["repaid"]
    declined, large = book.late_payments >= 3, (book.purpose == "business") & (book.loan_amount > 20000)
    unusual = decided.warnings.map(lambda warnings: any("refer" not in each["code"] for each in warnings))
    expected = (chance >= 0.7).map({True: "approve", False: "decline"})
    expected[large | unusual | chance.between(0.55, 0.7, "left")] = "refer"
    expected[declined] = "decline"
    assert decided.action.tolist() == expected.tolist() and expected.nunique() == 3
    assert decided.favorable.tolist() == (expected == "approve").tolist()
    assert decided.rules_hit.map(len).tolist() == (declined.astype(int) + large).tolist()
    file = scored(api, ruled, loans_data)
    for column in ("action", "prediction", "favorable", "needs_review"):
        assert file[column].tolist() == decided[column].tolist()
    assert file.rules_hit.tolist() == decided.rules_hit.str.join("; ").tolist()
    assert ruled["metrics"]["test"]["favorable_rate"] == pytest.approx(decided.favorable.mean())


def test_a_column_that_only_a_rule_tests_must_be_sent(api, plain, ruled, book):
    assert ruled["features"] == [*plain["features"], "late_payments", "purpose"]
    (applicant,) = applicants(book.drop(columns="late_payments").head(1))
    refused(api.post("/predict", json={"model": reference(ruled), **applicant}), 422, "late_payments")


def test_a_rule_is_the_first_reason_on_the_record_and_after_an_import(api, ruled, book):
    (applicant,) = applicants(book[book.late_payments >= 3].nlargest(1, "credit_score"))
    answer = ok(api.post("/explain", json={"model": reference(ruled), **applicant}))
    assert [answer[part][0]["text"] for part in ("reasons", "adverse_factors")] == [LATE["reason"]] * 2
    assert answer["adverse_factors"][0]["code"] == "K1"
    for advice in answer["counterfactuals"]:
        body = {"model": reference(ruled), "features": applicant["features"] | advice["changes"], "record": False}
        assert ok(api.post("/predict", json=body))["favorable"]
    recorded = ok(api.get(f"/decisions/{answer['decision_id']}"))
    assert {field: recorded[field] for field in answer} == answer
    copy = ok(api.post(f"/models/{new_name()}/import", content=api.get(f"{address(ruled)}/export").content), 201)
    again = ok(api.post("/explain", json={"model": reference(copy), **applicant}))
    assert {field for field in answer if again[field] != answer[field]} == {"decision_id", "model", "version"}


def test_the_cutoff_table_is_what_each_cutoff_would_do(api, ruled, book, loans_data):
    chance, good = scored(api, ruled, loans_data).probability_repaid, book.status == "repaid"
    lines = ok(api.get(f"{address(ruled)}/cutoffs", params={"gain": 100, "loss": 400}))["items"]
    assert [line["cutoff"] for line in lines] == sorted(set(chance))
    for line in lines:
        large = (book.purpose == "business") & (book.loan_amount > 20000)
        taken = (chance >= line["cutoff"]) & (book.late_payments < 3) & ~large
        assert line["approval_rate"] == pytest.approx(taken.mean())
        assert line["profit"] == pytest.approx((100 * (taken & good) - 400 * (taken & ~good)).mean())
        assert line["bad_rate"] == (pytest.approx(1 - good[taken].mean()) if taken.any() else None)
    refused(api.get(f"{address(ruled)}/cutoffs", params={"gain": 1}), 422, "loss")
    refused(api.get(f"{address(ruled)}/cutoffs", params={"gain": 1, "loss": -1}), 422, "loss")


def test_a_revision_keeps_what_it_is_not_told_and_leaves_production_alone(api, plain, ruled):
    info = {"income": {"reason": "Income is too low", "reason_code": None}}
    worded = revised(api, ruled, feature_info=info, notice={"closing": "Ask us."})
    for field in ("cutoff", "refer_from", "rules", "fingerprint", "metrics", "has_rows"):
        assert worded[field] == ruled[field]
    assert {key: value for key, value in worded["feature_info"]["income"].items() if value} == {
        "label": "annual income",
        "reason": "Income is too low",
    }
    assert worded["notice"] == {"heading": "A lender", "closing": "Ask us."}
    assert (worded["revised_from"], worded["aliases"]) == (ruled["version"], [])
    bare = revised(api, ruled, rules=[], refer_from=None, cutoff=0.5)
    assert (bare["fingerprint"], bare["features"]) == (plain["fingerprint"], plain["features"])


def test_training_with_a_policy_equals_revising_to_it(api, plain, loans_data):
    policy = {"approval_rate": 0.5, "rules": [LATE]}
    options = {"params": {"max_depth": 4}, "test_dataset": loans_data["id"]}
    trained, after = train(api, loans_data, "status", **OPTIONS, **options, **policy), revised(api, plain, **policy)
    assert trained["fingerprint"] == after["fingerprint"]
    rates = [line["approval_rate"] for line in ok(api.get(f"{address(after)}/cutoffs"))["items"]]
    assert after["favorable_rate"] == pytest.approx(max(rate for rate in rates if rate <= 0.5))


def test_a_revision_is_compared_and_audited_on_the_same_test_rows(api, plain, book):
    young = {"name": "young", "when": [{"feature": "age", "operator": "<", "operand": 30}], "action": "decline"}
    version = revised(api, plain, rules=[young])
    assert [warning["column"] for warning in version["warnings"] if warning["code"] == "protected_rule"] == ["age"]
    compared = ok(api.post("/comparisons", json={"baseline": reference(plain), "candidate": reference(version)}))
    comparison = compared["overall"]
    assert {each["candidate"]["rule"] for each in compared["segments"]} == {"the rule “young” declines"}
    lost = plain["metrics"]["test"]["favorable_rate"] - version["metrics"]["test"]["favorable_rate"]
    assert (comparison["to_favorable"], comparison["to_unfavorable"]) == (0, round(lost * len(book)))
    request = {"model": reference(version), "bands": {"age": [25, 62]}}
    audit = ok(api.get(f"/audits/{finish(api, '/audits', request)['audit']}"))
    assert [(use["feature"], use["rules"]) for use in audit["protected_features"]] == [("age", ["young"])]
    assert "The policy decides on age directly" in [finding["title"] for finding in audit["findings"]]
    assert "the rule “young”" in api.get(f"/audits/{audit['id']}/report").text


def test_a_rule_with_no_reason_tells_the_applicant_its_limits(api, plain, book):
    when = [
        {"feature": "loan_amount", "operator": ">", "operand": 25000},
        {"feature": "debt_to_income", "operator": ">=", "operand": 0.4},
    ]
    version = revised(api, plain, rules=[{"name": "large", "when": when, "action": "decline"}])
    (applicant,) = applicants(book[:1].assign(loan_amount=26800, debt_to_income=0.4))
    answer = ok(api.post("/explain", json={"model": reference(version), **applicant}))
    assert answer["adverse_factors"][0]["text"] == (
        "Our policy does not allow approval where loan amount is more than 25,000"
        " and debt-to-income ratio is at least 0.4"
    )


def test_an_approval_rate_that_nobody_would_pass_is_refused(api, plain):
    least = ok(api.get(f"{address(plain)}/cutoffs"))["items"][-1]["approval_rate"]
    answer = api.post(f"{address(plain)}/revise", json={"approval_rate": least / 2, "promote": True})
    refused(answer, 422, "would refuse everyone", f"{least:.1%}")


def test_alternatives_keep_the_rules(api, loans_data):
    version = train(api, loans_data, "status", **OPTIONS, params={"max_depth": 4}, rules=[LATE])
    result = finish(api, "/alternatives", {"model": reference(version), "attribute": "sex"})
    assert result["baseline"]["favorable_rate"] == pytest.approx(version["metrics"]["test"]["favorable_rate"])
    assert result["candidates"]
    for candidate in result["candidates"]:
        assert ok(api.get(address(version | candidate)))["rules"] == version["rules"]


def test_a_version_without_its_rows_is_revised_and_says_what_was_not_measured(api, install):
    version = revised(api, {"model": install(api), "version": 1}, cutoff=0.8, rules=[LATE], promote=True)
    assert (version["aliases"], version["metrics"]["test"]["favorable_rate"]) == (["production"], None)
    assert version["metrics"]["test"]["auc"] > 0.5 and "not_measured" in [each["code"] for each in version["warnings"]]
    refused(api.get(f"{address(version)}/cutoffs"), 409, "imported")


def test_a_rule_on_a_column_of_names_stores_only_those_that_it_lists(api):
    rows = "".join(f"broker {n % 150},{n % 7},{'good' if n % 7 > 2 else 'bad'}\n" for n in range(600))
    barred = {
        "name": "r",
        "when": [{"feature": "broker", "operator": "in", "operand": ["BROKER 7"]}],
        "action": "decline",
    }
    data = upload(api, f"broker,x,y\n{rows}".encode())
    version = train(api, data, "y", favorable="good", features=["x"], params={"max_depth": 1}, rules=[barred])
    assert api.get(f"{address(version)}/export").text.count("broker 8") == 0
    for broker, action in (("Broker 7", "decline"), ("broker 8", "approve")):
        answer = ok(api.post("/predict", json={"model": reference(version), "features": {"x": 6, "broker": broker}}))
        assert answer["action"] == action


def condition(**changes):
    return {"rules": [BUSINESS, LATE | {"when": [LATE["when"][0] | changes]}]}


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        (condition(feature="late_payment"), "rules[1].when[0].feature"),
        (condition(feature="status"), "rules[1].when[0].feature"),
        (condition(feature="home"), "rules[1].when[0].operator"),
        (condition(operator="=="), "rules[1].when[0].operator"),
        (condition(operand="many"), "rules[1].when[0].operand"),
        (condition(operand=True), "rules[1].when[0].operand"),
        (condition(operands=3), "rules[1].when[0].operands"),
        (condition(feature="purpose", operator="in", operand=["yacht"]), "rules[1].when[0].operand"),
        ({"rules": [LATE | {"action": "approve"}]}, "rules[0].action"),
        ({"rules": [LATE | {"name": " "}]}, "rules[0].name"),
        ({"cutoff": 0.5, "refer_from": 0.5}, "refer_from"),
        ({"refer_from": True}, "refer_from"),
        ({"cutoff": 0.6, "costs": {"repaid": 1, "defaulted": 5}}, "costs"),
        ({"feature_info": {"incom": {"label": "x"}}}, "feature_info.incom"),
        ({"feature_info": {"income": {"codes": {"0": "none"}}}}, "feature_info.income.codes"),
        ({"notice": {"heading": "x" * 501}}, "notice.heading"),
    ],
)
def test_a_bad_policy_is_refused_by_its_field_and_changes_nothing(api, plain, loans_data, changes, field):
    before = ok(api.get(f"/models/{plain['model']}"))
    assert refused(api.post(f"{address(plain)}/revise", json=changes), 422)["field"] == field
    if "feature_info" not in changes:
        body = {"model": plain["model"], "dataset": loans_data["id"], "target": "status", **OPTIONS, **changes}
        assert refused(api.post("/train", json=body), 422)["field"] == field
    assert ok(api.get(f"/models/{plain['model']}")) == before


def test_rules_need_a_favorable_label(api, loans_data):
    body = {"model": new_name(), "dataset": loans_data["id"], "target": "status", "rules": [LATE]}
    refused(api.post("/train", json=body), 422, "favorable")


def test_a_file_of_format_2_answers_as_on_the_day_until_it_is_revised(api, ruled, book):
    file = ok(api.get(f"{address(ruled)}/export")) | {"format_version": 2}
    del file["favorable_when_referred"]
    stored = ok(api.post(f"/models/{new_name()}/import", json=file), 201)
    assert "favorable_when_referred" in [warning["code"] for warning in stored["warnings"]]
    large = book[(book.purpose == "business") & (book.loan_amount > 20000) & (book.late_payments < 3)]
    (applicant,) = applicants(large.nlargest(1, "credit_score"))
    for version, favorable in ((stored, True), (revised(api, stored), False)):
        answer = ok(api.post("/predict", json={"model": reference(version), **applicant}))
        assert (answer["action"], answer["favorable"]) == ("refer", favorable)
