"""The queue, reviews, and what audits make of them."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from scipy.stats import binomtest

from tests.client import finish, ok, refused, train
from tests.service.ledger.steps import GOOD, REFERRED, apply, decide, ids, logged, review
from whytree.service.demo import synthetic_loans


def test_the_queue_is_oldest_first_and_a_review_takes_a_decision_out_of_it(each_api, install):
    api, model = each_api, install(each_api)
    first, declined, second, approved, third = (
        decide(api, model, **each) for each in (REFERRED, {}, REFERRED, GOOD, REFERRED)
    )

    def found(**search):
        return ids(logged(api, model=model, limit=2, **search))

    assert found(action="refer", reviewed=False) == ids([first, second, third])
    before = ok(api.get(f"/decisions/{second['decision_id']}"))
    after = ok(review(api, second, False, "The score cannot be right"))
    assert list(after["review"]) == ["favorable", "reason", "reviewer", "reviewed_at"] and after["action"] == "refer"
    assert {name for name in before if before[name] != after[name]} - {"sealed_at"} == {
        "review",
        "reviews",
        "final_action",
    }
    ok(review(api, declined, True, "Appeal granted"))

    assert found(action="refer", reviewed=False) == ids([first, third])
    assert found(action="refer", reviewed=False, order="newest") == ids([third, first])
    assert found(action="refer") == ids([third, second, first])
    assert (found(action="approve"), found(action="decline")) == (ids([approved]), ids([declined]))
    assert (found(reviewed=True), found(reviewed=False)) == (ids([second, declined]), ids([third, approved, first]))
    assert found(action="refer", reviewed=True) == ids([second])


def test_no_text_of_an_applicant_passes_for_an_action(api, install):
    model = install(api)
    apply(api, model, '"favorable":true', **{'"favorable":true': 1})
    assert logged(api, model=model, action="approve") == []


def test_of_several_reviews_at_once_one_wins_and_the_others_are_told(each_api, install):
    api = each_api
    decision = decide(api, install(api), **REFERRED)
    replaces = None
    for stored in (1, 2):  # the review, and then its correction
        with ThreadPoolExecutor(6) as pool:
            sent = [
                pool.submit(review, api, decision, at % 2 == 0, f"Reason {at}", replaces=replaces) for at in range(6)
            ]
        winner, *losers = sorted((each.result() for each in sent), key=lambda answer: answer.status_code)
        won = ok(winner)["review"]
        for loser in losers:
            told = refused(loser, 409, "approved" if won["favorable"] else "refused", won["reviewed_at"][:19])
            assert told["code"] == "already_reviewed"
        now = ok(api.get(f"/decisions/{decision['decision_id']}"))
        assert (now["review"], now["reviews"][-1], len(now["reviews"])) == (won, won, stored)
        replaces = won["reviewed_at"]


def test_a_bad_review_changes_nothing(api, install, loans_data):
    decision = decide(api, install(api))
    for mistake, field in [
        ({"reason": " "}, "reason"),
        ({"reason": "\u200b \u3164\ufeff"}, "reason"),
        ({"reason": "x" * 1001}, "reason"),
        ({"favorable": "yes"}, "favorable"),
        ({"replaces": "2026-01-01T00:00:00Z"}, "replaces"),
    ]:
        assert refused(review(api, decision, **{"favorable": True} | mistake), 422)["field"] == field
    refused(review(api, {"decision_id": "absent"}, True), 404)
    assert ok(api.get(f"/decisions/{decision['decision_id']}"))["reviews"] == []
    amounts = train(api, loans_data, "income", features=["credit_score"], params={"max_depth": 1})["model"]
    refused(review(api, decide(api, amounts), True), 422, "no favorable label")


def test_no_review_approves_what_a_rule_without_override_declined(api, loans_data):
    def rule(name, score, **more):
        when = [{"feature": "credit_score", "operator": "<", "operand": score}]
        return {"name": name, "when": when, "action": "decline", **more}

    soft = rule("low score", 600)
    hard = rule("very low score", 500, overridable=False)
    options = {"favorable": "repaid", "features": ["credit_score"], "params": {"max_depth": 1}}
    version = train(api, loans_data, "status", rules=[soft, hard], **options)
    model = version["model"]
    revise = f"/models/{model}/versions/1/revise"
    for rules in ([hard, soft], [soft, hard | {"overridable": True}]):
        ok(api.post(revise, json={"rules": rules}), 201)

    for number in (1, 2):
        decision = decide(api, f"{model}@{number}", credit_score=450)
        address = f"/decisions/{decision['decision_id']}"
        assert refused(review(api, decision, True), 409, "“very low score”")["code"] == "not_overridable"
        page = api.get(f"/console{address}").text
        assert "no review may override it" in page and ">Approve<" not in page and ">Refuse<" in page
        assert not api.post(f"/console{address}", data={"favorable": "true", "reason": "Collateral"}).is_redirect
        upheld = ok(review(api, decision, False))
        refused(review(api, decision, True, replaces=upheld["review"]["reviewed_at"]), 409, "“very low score”")
        stored = ok(api.get(address))
        assert (stored["overridable"], stored["final_action"], len(stored["reviews"])) == (False, "decline", 1)
    for number, score in ((1, 550), (3, 450)):
        assert ok(review(api, decide(api, f"{model}@{number}", credit_score=score), True))["final_action"] == "approve"

    assert ok(api.get(f"/models/{model}/versions/3"))["fingerprint"] == version["fingerprint"]
    compared = ok(api.post("/comparisons", json={"baseline": f"{model}@1", "candidate": f"{model}@3"}))
    (change,) = compared["policy_changes"]
    assert change["text"].endswith("Before, it declined where credit_score is less than 500, with no override.")
    assert "< 500, with no override" in api.get(f"/models/{model}/versions/1/tree?format=text").text
    referring = api.post(revise, json={"rules": [hard | {"action": "refer"}]})
    assert refused(referring, 422)["field"] == "rules[0].overridable"


def test_a_reviewers_words_and_a_reference_stay_text_in_csv(api, install):
    model = install(api)
    ok(review(api, apply(api, model, "=1+1"), False, '=HYPERLINK("x"),\nand more'))
    (row,) = csv.DictReader(io.StringIO(api.get("/decisions", params={"model": model, "format": "csv"}).text))
    assert (row["reference"], row["review_reason"]) == ("'=1+1", '\'=HYPERLINK("x"),\nand more')


@pytest.mark.slow
def test_an_audit_counts_final_decisions_and_gives_referrals_and_overrides_by_group(api, install):
    model = install(api)
    ok(api.post(f"/models/{model}/versions/1/revise", json={"cutoff": 0.7, "refer_from": 0.4, "promote": True}), 201)
    book = pd.read_csv(io.BytesIO(synthetic_loans(150, seed=3)))
    rows = [{"features": row} for row in book.astype(object).where(book.notna(), None).to_dict("records")]
    results = ok(api.post("/predict/batch", json={"model": model, "rows": rows}))["results"]
    book = book.assign(
        favorable=[each["favorable"] for each in results], referred=[each["action"] == "refer" for each in results]
    )
    book["reviewed"] = (book.referred & (book.index % 5 > 0)) | (book.index % 20 == 0)
    book["final"] = book.favorable.where(~book.reviewed, book.sex == "male")  # a reviewer who is plainly biased
    for at in book.index[book.reviewed]:
        ok(review(api, results[at], bool(book.final[at])))

    id = finish(api, "/audits", {"model": model, "decisions": {}, "protected": ["sex"]})["audit"]
    audit = ok(api.get(f"/audits/{id}"))
    (attribute,) = audit["attributes"]
    for group, reviews in zip(attribute["groups"], attribute["reviews"], strict=True):
        own = book[book.sex == group["group"]]
        changed = own.final != own.favorable
        assert group["favorable_rate"] == pytest.approx(own.final.mean()) and changed.any()
        assert reviews["referral_rate"] == pytest.approx(own.referred.mean())
        assert reviews["overridden_to_favorable"] == (changed & own.final).sum()
        overrides = binomtest(changed.sum(), own.reviewed.sum())
        assert reviews["override_rate"] == pytest.approx(overrides.statistic)
        assert reviews["override_rate_interval"] == pytest.approx(
            list(overrides.proportion_ci(method="wilson")), abs=1e-4
        )
        assert sum(part["gap"] for part in group["gap_by_feature"]) == pytest.approx(group["gap"])
    (waiting,) = (each["message"] for each in audit["warnings"] if each["code"] == "awaiting_review")
    assert f" {(book.referred & ~book.reviewed).sum()} had no review" in waiting
    assert "Override rate" in api.get(f"/audits/{id}/report").text
