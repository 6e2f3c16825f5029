"""Inputs, derived fields and grades, from the request that sets them to the advice that an applicant gets."""

import numpy as np
import pandas as pd
import pytest

from tests.client import new_name, ok, refused, train
from tests.service.random_versions import address, reference, revised, upload_frame

DERIVED = {"loan_to_income": "loan_amount / income", "spare": "income / 12 - `monthly debt`"}
CAP = {"name": "cap", "action": "decline", "when": [{"feature": "loan_to_income", "operator": ">", "operand": 0.5}]}
FRAUD = {"name": "fraud", "action": "decline", "when": [{"feature": "fraud", "operator": "in", "operand": ["yes"]}]}
STARTS = {"A": 0.93, "C": 0.0, "B": 0.85}
GRADES = [
    {"name": name, "from_probability": at, "terms": {"apr": round(20 - 12 * at, 1)}} for name, at in STARTS.items()
]
POLICY = {
    "inputs": {"fraud": {"type": "categorical", "values": ["yes", "no"]}},
    "derived": DERIVED,
    "rules": [FRAUD, CAP],
    "grades": GRADES,
    "cutoff": 0.7,
    "feature_info": {"loan_to_income": {"label": "the loan's share of income"}},
}


def loans(rows, seed):
    """Synthetic loans whose risk lies in a ratio, in what income is left, and in enquiries."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "loan_amount": np.round(rng.lognormal(9.3, 0.6, rows), -1).astype(int),
            "income": np.round(rng.lognormal(10.7, 0.4, rows)).astype(int),
            "monthly debt": np.round(rng.gamma(4, 250, rows), 2),
            "inquiries": rng.poisson(1.5, rows),
            "state": rng.choice(["NY", "TX", "CA"], rows),
        }
    )
    spare = frame.income / 12 - frame["monthly debt"]
    log_odds = 2.9 - 5 * frame.loan_amount / frame.income + spare / 2500 - 0.5 * frame.inquiries
    return frame.assign(status=np.where(rng.random(rows) < 1 / (1 + np.exp(-log_odds)), "good", "bad"))


def applicants(rows, seed):
    return [row | {"fraud": "no"} for row in loans(rows, seed).drop(columns="status").to_dict("records")]


def ask(api, version, rows, route="predict"):
    body = {"model": reference(version), "record": False, "rows": [{"features": row} for row in rows]}
    return ok(api.post(f"/{route}/batch", json=body))["results"]


def one(api, version, features):
    return api.post("/explain", json={"model": reference(version), "features": features, "record": False})


@pytest.fixture(scope="module")
def dataset(api):
    return upload_frame(api, loans(5000, 0))


def small(api, dataset, family, **options):
    tune = {"folds": 2} | ({"max_leaves": 32} if family == "tree" else {"max_splits": 24})
    return train(api, dataset, "status", favorable="good", family=family, tune=tune, **options)


@pytest.fixture(scope="module")
def card(api, dataset):
    return small(api, dataset, "scorecard", **POLICY)


@pytest.fixture(scope="module", params=["tree", "scorecard"])
def version(request, api, dataset, card):
    return card if request.param == "scorecard" else small(api, dataset, "tree", **POLICY)


@pytest.fixture(scope="module")
def explained(api, version):
    rows = applicants(120, 1)
    return list(zip(rows, ask(api, version, rows, "explain"), strict=True))


def test_a_derived_feature_trains_and_decides_as_the_same_column_in_the_file(api, dataset):
    frame = loans(5000, 0)
    worked = upload_frame(api, frame.assign(loan_to_income=frame.loan_amount / frame.income))
    options = {"favorable": "good", "params": {"max_leaf_nodes": 12}, "rules": [CAP]}
    by_formula = train(api, dataset, "status", derived={"loan_to_income": "loan_amount / income"}, **options)
    by_column = train(api, worked, "status", **options)
    assert by_formula["metrics"] == by_column["metrics"]
    assert by_formula["importances"] == by_column["importances"]
    assert by_formula["importances"]["loan_to_income"] > 0.3
    assert by_formula["features"] == ["loan_amount", "income", "monthly debt", "inquiries", "state"]


def test_an_answer_has_the_derived_fields_the_grade_and_its_terms(api, version, explained):
    rows = [row for row, _ in explained]
    for (row, told), in_batch in zip(explained, ask(api, version, rows), strict=True):
        ratio = row["loan_amount"] / row["income"]
        assert told["derived"] == {"loan_to_income": ratio, "spare": row["income"] / 12 - row["monthly debt"]}
        assert ("cap" in told["rules_hit"]) == (ratio > 0.5)
        reached = max((name for name, at in STARTS.items() if told["probabilities"]["good"] >= at), key=STARTS.get)
        grade = None if told["action"] == "decline" else next(each for each in GRADES if each["name"] == reached)
        assert (told["grade"], told["terms"]) == (grade and grade["name"], grade and grade["terms"])
        assert all(in_batch[field] == told[field] for field in ("derived", "grade", "terms", "action"))
    assert {told["grade"] for _, told in explained} == {"A", "B", "C", None}


def advice_in(told):
    return told["counterfactuals"] or (told["held_back"] or {}).get("counterfactuals", [])


def is_better(answer, told):
    """Whether an answer is what the advice in `told` promised."""
    least = STARTS[told["held_back"]["next_grade"]] if told["held_back"] else 0
    return answer["action"] == "approve" and STARTS[answer["grade"]] >= least


def test_advice_changes_only_parts_is_true_and_has_no_change_to_spare(api, version, explained):
    given = [(row, told, each) for row, told in explained for each in advice_in(told)]
    answers = ask(api, version, [row | each["changes"] for row, _, each in given])
    for (_, told, each), answer in zip(given, answers, strict=True):
        assert not each["changes"].keys() & DERIVED.keys()
        assert is_better(answer, told)
        assert all(each[field] == answer[field] for field in ("grade", "score", "leaf"))
        assert told["derived"] | each["derived"] == answer["derived"]
    fewer = [(told, row | each["changes"] | {name: row[name]}) for row, told, each in given for name in each["changes"]]
    answers = ask(api, version, [row for _, row in fewer])
    assert not any(is_better(answer, told) for (told, _), answer in zip(fewer, answers, strict=True))
    assert sum("loan_amount" in each["changes"] for *_, each in given) >= 20
    assert (
        version["family"] == "tree"
        or sum(len(each["changes"]) > 1 and bool(each["derived"]) for *_, each in given) >= 5
    )


def test_a_smaller_loan_is_advised_whenever_one_would_do_and_is_the_largest_that_would(api, version, explained):
    least = loans(5000, 0).loan_amount.quantile(0.015)  # rarer amounts are never proposed
    advised = 0
    for row, told in [pair for pair in explained if pair[1]["action"] == "decline"][:20]:
        amounts = [*range(1000, 10_000, 10), *range(10_000, 100_000, 100)]
        amounts = [amount for amount in amounts if least <= amount <= row["loan_amount"]]
        answers = ask(api, version, [row | {"loan_amount": amount} for amount in amounts])
        if enough := [amount for amount, answer in zip(amounts, answers, strict=True) if is_better(answer, told)]:
            assert told["counterfactuals"][0]["changes"].keys() == {"loan_amount"}
            assert max(enough) <= told["counterfactuals"][0]["changes"]["loan_amount"] <= max(enough) + 100
            advised += 1
    assert advised >= 8


def test_a_reason_names_the_ratio_in_the_lenders_words(api, card):
    row = {"loan_amount": 33_000, "income": 60_100, "monthly debt": 300, "inquiries": 0, "state": "NY", "fraud": "no"}
    told = ok(one(api, revised(api, card, cutoff=0.05), row))
    assert [each["text"] for each in told["adverse_factors"]] == [
        "Our policy does not allow approval where the loan's share of income is more than 0.5"
    ]
    assert told["counterfactuals"][0]["text"] == (
        "The decision would be favorable if loan amount were 30,000 instead of 33,000, with everything else the same."
        " That would make the loan's share of income 0.499."
    )


def test_only_an_approval_below_the_best_grade_says_what_held_it_back(explained):
    for _, told in explained:
        held_back = told["held_back"]
        assert (held_back is not None) == (told["action"] == "approve" and told["grade"] != "A")
        if held_back:
            assert held_back["next_grade"] == {"B": "A", "C": "B"}[told["grade"]]
            assert held_back["factors"] and not told["adverse_factors"]


def test_a_request_sends_the_inputs_and_the_parts_and_never_a_derived_field(api, card):
    (row,) = applicants(1, 2)
    refused(one(api, card, row | {"loan_to_income": 0.04}), 422, "works this out itself", "loan_amount / income")
    rows = [{"features": row}] * 70 + [{"features": row | {"spare": None}}]
    problem = refused(api.post("/predict/batch", json={"model": reference(card), "rows": rows}), 422)
    assert problem["field"] == "rows[70].features.spare"
    refused(one(api, card, {name: value for name, value in row.items() if name != "fraud"}), 422, "lacks 'fraud'")
    refused(one(api, card, row | {"fraud": "Y"}), 422, "'yes', 'no'")
    flagged = ok(one(api, card, row | {"fraud": " YES"}))
    assert (flagged["action"], flagged["rules_hit"][0], flagged["counterfactuals"]) == ("decline", "fraud", [])
    assert flagged["counterfactuals_note"].startswith("No permitted change")
    assert ok(one(api, card, row | {"income": 0}))["derived"]["loan_to_income"] is None


def test_a_rule_on_an_input_that_the_rows_lack_is_not_counted_and_figures_say_so(api, card):
    unsent = {"name": "unsent", "action": "refer", "when": [{"feature": "fraud", "operator": "is_missing"}]}
    ruled = revised(api, card, rules=[FRAUD, CAP, unsent])
    assert ruled["metrics"] == card["metrics"]
    (warning,) = (each["message"] for each in ruled["warnings"] if each["code"] == "rules_not_counted")
    assert "'fraud', 'unsent' were not counted" in warning
    without = revised(api, card, rules=[CAP], inputs={})
    assert "fraud" not in without["features"]
    assert "rules_not_counted" not in [each["code"] for each in without["warnings"]]


def test_a_declared_category_can_be_named_by_a_rule_and_changes_nothing_else(api, version, explained):
    unserved = {
        "name": "unserved",
        "action": "decline",
        "when": [{"feature": "state", "operator": "in", "operand": ["pr"]}],
    }
    refused(api.post(f"{address(version)}/revise", json={"rules": [unserved]}), 422, "declare it under inputs")
    inputs = POLICY["inputs"] | {"state": {"type": "categorical", "values": ["PR"]}}
    declared = revised(api, revised(api, version, inputs=inputs, rules=[FRAUD, CAP, unserved]))
    assert declared["metrics"] == version["metrics"]
    row = next(row for row, told in explained if told["action"] == "approve")
    answers = ask(api, declared, [row, row | {"state": "PR"}, row | {"state": "GU"}])
    assert [each["rules_hit"] for each in answers] == [[], ["unserved"], []]


def test_a_formula_may_use_an_input_and_then_only_rules_test_it(api, card):
    secured = {"name": "secured", "action": "refer", "when": [{"feature": "ltv", "operator": ">", "operand": 0.8}]}
    inputs = {"collateral": {"type": "numeric"}}
    made = revised(api, card, inputs=inputs, derived={"ltv": "loan_amount / collateral"}, rules=[secured])
    assert made["derived"] == DERIVED | {"ltv": "loan_amount / collateral"}
    row = {"loan_amount": 9000, "income": 90_000, "monthly debt": 300, "inquiries": 0, "state": "NY"}
    answers = ask(api, made, [row | {"collateral": 10_000}, row | {"collateral": 12_000}])
    assert [(each["derived"]["ltv"], each["action"]) for each in answers] == [(0.9, "refer"), (0.75, "approve")]
    assert {"rules_not_counted", "rule_skips_missing"} <= {each["code"] for each in made["warnings"]}


def test_a_cutoff_a_band_and_grades_can_be_given_as_scores(api, card):
    rows = applicants(200, 3)
    scores = sorted({each["score"] for each in ask(api, card, rows)})
    low, middle, high = (scores[len(scores) * part // 4] for part in (1, 2, 3))
    grades = [{"name": "prime", "from_score": high}, {"name": "near", "from_score": middle + 1}]
    made = revised(api, card, cutoff_score=middle, refer_score=low, rules=[], grades=grades)
    assert (made["cutoff_score"], made["refer_score"]) == (middle, low)
    assert "ungraded" in [each["code"] for each in made["warnings"]]
    for each in (each for each in ask(api, made, rows) if "out_of_range" not in str(each["warnings"])):
        assert each["action"] == ["decline", "refer", "approve"][(each["score"] >= low) + (each["score"] >= middle)]
        assert each["grade"] == [None, "near", "prime"][(each["score"] > middle) + (each["score"] >= high)]
    assert revised(api, made, refer_score=None)["refer_from"] is None


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"derived": {"x": "loan_amount / incme"}}, "derived.x", "character 15"),
        ({"derived": {"x": "status + 1"}}, "derived.x", "categories"),
        ({"derived": {"Income": "loan_amount * 2"}}, "derived.Income", "name of the column 'income'"),
        ({"inputs": {"income": {"type": "date"}}}, "inputs.income.type", "numeric"),
        ({"inputs": {"x": {"type": "numeric", "values": [1]}}}, "inputs.x.values", "for categories"),
        ({"inputs": {"fraud": {"values": ["hit", "clear"]}}}, "rules[0].when[0].operand", "'hit', 'clear'"),
        ({"inputs": {}}, "rules[0].when[0].feature", "no column 'fraud'"),
        ({"grades": [{"name": "A"}]}, "grades[0].from_probability", "either"),
        ({"grades": [{"name": "A", "from_score": 1}, {"name": "B", "from_score": 1}]}, "grades[1].from_score", "too"),
        (
            {"grades": [*GRADES, {"name": "D", "from_probability": 0.1, "terms": {"apr": "9%"}}]},
            "grades[3].terms.apr",
            "7.9",
        ),
        ({"cutoff": 0.7, "cutoff_score": 500}, "cutoff_score", "not both"),
        (
            {"cutoff": None, "cutoff_score": 500, "refer_score": 510},
            "refer_score",
            "510, which is not under the cutoff of 500",
        ),
        ({"feature_info": {"spare": {"min": 0}}}, "feature_info.spare.min", "'income', 'monthly debt'"),
    ],
)
def test_a_mistake_is_refused_alike_by_training_and_by_a_revision(api, dataset, card, change, field, words):
    training = {"model": new_name(), "dataset": dataset["id"], "target": "status", "favorable": "good"}
    training |= {"family": "scorecard", **POLICY, **change}
    for response in (api.post("/train", json=training), api.post(f"{address(card)}/revise", json=change)):
        assert refused(response, 422, words)["field"] == field


def test_a_revision_cannot_change_a_formula_that_the_model_learned_from(api, card):
    change = {"derived": {"loan_to_income": "100 * loan_amount / income"}}
    refused(api.post(f"{address(card)}/revise", json=change), 422, "Train anew")
    assert revised(api, card, derived={"loan_to_income": "(loan_amount)/income"})["fingerprint"] == card["fingerprint"]


def test_the_policy_survives_an_export_and_a_revision_without_its_rows(api, version, explained):
    file = api.get(f"{address(version)}/export").content
    imported = ok(api.post(f"/models/{new_name()}/import", content=file), 201)
    rows = [row for row, _ in explained[:30]]
    for (_, told), again in zip(explained, ask(api, imported, rows, "explain"), strict=False):
        assert again | {"model": told["model"], "version": told["version"]} == told
    tighter = CAP | {"when": [{"feature": "yearly", "operator": ">", "operand": 0.3}]}
    made = revised(api, imported, derived={"yearly": "12 * `monthly debt` / income"}, rules=[tighter])
    declined = [
        (row, told) for row, told in zip(rows, ask(api, made, rows, "explain"), strict=True) if told["rules_hit"]
    ]
    advised = [row | each["changes"] for row, told in declined for each in told["counterfactuals"]]
    assert advised and {each["action"] for each in ask(api, made, advised)} == {"approve"}
    altered = file.replace(b"loan_amount / income", b"loan_amount * income")
    refused(api.post(f"/models/{new_name()}/import", content=altered), 422, "fingerprint")


def test_the_table_of_grades_counts_approvals_and_keeps_referrals_apart(api, card):
    banded = revised(api, card, refer_from=0.5)
    frame = loans(400, 4)
    told = pd.DataFrame(ask(api, banded, applicants(400, 4)))
    found = ok(api.get(f"{address(banded)}/cutoffs", params={"dataset": upload_frame(api, frame)["id"]}))
    assert [line["grade"] for line in found["grades"]] == ["A", "B", "C"]
    for line in found["grades"]:
        own = (told.grade == line["grade"]) & (told.action == "approve")
        assert (line["count"], line["referred"]) == (own.sum(), (told.grade == line["grade"]).sum() - own.sum())
        assert (line["share"], line["bad_rate"]) == pytest.approx((own.mean(), (frame.status[own] == "bad").mean()))
        assert line["stated_bad_rate"] == pytest.approx(np.mean([each["bad"] for each in told.probabilities[own]]))
    assert found["grades"][-1]["referred"] > 0
    assert [each["code"] for each in found["warnings"]] == ["rules_not_counted"]


def test_a_loan_just_over_the_cap_is_advised_the_cap(api, card):
    row = {"loan_amount": 24_001, "income": 48_000, "monthly debt": 300, "inquiries": 0, "state": "NY", "fraud": "no"}
    told = ok(one(api, revised(api, card, cutoff=0.05), row))
    assert told["counterfactuals"][0]["changes"] == {"loan_amount": 24_000}


def test_a_flag_stays_closed_once_the_training_file_has_it(api):
    flagged = upload_frame(api, loans(600, 0).assign(fraud=["no", "no", "Yes"] * 200))
    where = [{"feature": "fraud", "operator": "in", "operand": ["no"]}]
    options = {"favorable": "good", "params": {"max_depth": 1}, "exclude": ["fraud"], "where": where}
    made = train(api, flagged, "status", inputs=POLICY["inputs"], rules=[FRAUD], **options)
    (row,) = applicants(1, 2)
    for version in (made, revised(api, made)):
        refused(one(api, version, row | {"fraud": "Y"}), 422, "not among")
        assert ok(one(api, version, row | {"fraud": "yes"}))["rules_hit"] == ["fraud"]
    assert ok(one(api, revised(api, made, inputs={}), row | {"fraud": "Y"}))["rules_hit"] == []


def test_a_policy_that_lets_too_much_through_is_warned_of(api, dataset):
    percent = CAP | {"when": [{"feature": "loan_to_income", "operator": ">", "operand": 50}]}
    policy = {"inputs": POLICY["inputs"], "derived": DERIVED, "rules": [FRAUD | {"overridable": False}, percent]}
    made = train(api, dataset, "status", favorable="good", params={"max_depth": 2}, **policy)
    warned = {(each["code"], each["column"]) for each in made["warnings"]}
    assert {("rule_skips_missing", "fraud"), ("rule_out_of_reach", "loan_to_income")} <= warned
    softer = ok(api.post(f"{address(made)}/revise", json={"rules": [FRAUD, CAP]}), 201)
    assert "rule_out_of_reach" not in str(softer["warnings"])
    assert [each["code"] for each in softer["concerns"] if each["blocking"]] == ["firm_rule_dropped"]
