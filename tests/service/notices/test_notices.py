"""The statement of reasons, as an applicant gets it."""

import csv
import io
from itertools import product

import pytest

from tests.client import new_name, ok, refused, train
from tests.service.ledger.steps import GOOD, REFERRED, apply, decide, review
from tests.service.web.console.pages import Page

RULE = {"name": "arrears", "action": "decline", "reason": "Payments <b>were</b> late", "reason_code": "R7"} | {
    "when": [{"feature": "late_payments", "operator": ">=", "operand": 2}]
}
POOR = {"credit_score": -9000, "debt_to_income": 0.7, "late_payments": 1}
LETTERHEAD = {"heading": "A lender & <i>sons</i>\n1 High Street", "closing": "You may ask for a review."}


def notice(api, decision, **options):
    return api.get(f"/decisions/{decision['decision_id']}/notice", params=options)


def reasons_in(api, decision):
    return [line[3:] for line in notice(api, decision, format="text").text.splitlines() if line[1:3] == ". "]


@pytest.fixture(scope="module", params=["tree", "scorecard"])
def model(request, api, loans_data):
    size = {"params": {"max_depth": 5}} if request.param == "tree" else {"tune": {"max_splits": 12}}
    options = {"favorable": "repaid", "protected": ["sex", "age"], "family": request.param, "rules": [RULE]}
    name = train(api, loans_data, "status", **options, **size)["model"]
    ok(api.post(f"/models/{name}/versions/1/revise", json={"notice": LETTERHEAD, "promote": True}), 201)
    return name


def test_a_refusal_gets_its_principal_reasons_between_the_lenders_own_words(api, model):
    decision = apply(api, model, "<2041>", "A-17")
    explained = ok(api.get(f"/decisions/{decision['decision_id']}"))
    factors = [factor["text"].casefold() for factor in explained["adverse_factors"]]
    assert [each.casefold() for each in reasons_in(api, decision)] == factors and factors[0] == RULE[
        "reason"
    ].casefold()
    html, text = notice(api, decision), notice(api, decision, format="text").text
    assert text.startswith(LETTERHEAD["heading"]) and text.endswith(LETTERHEAD["closing"] + "\n")
    assert f"Date: {explained['decided_at'][:10]}\nApplication: <2041>\nApplicant: A-17" in text
    page = Page(html)
    assert "<i>sons</i>" in page.text and RULE["reason"] in page.text and not page.all("b") + page.all("i")
    assert not any(word in text for word in (model, "female", "leaf", "probab", "points"))

    revision = {"notice": {"heading": "Renamed"}, "rules": [], "promote": True}
    ok(api.post(f"/models/{model}/versions/2/revise", json=revision), 201)
    ok(review(api, decision, False, "I agree with the model"))
    assert notice(api, decision).content == html.content


def test_only_a_final_refusal_has_a_notice_and_an_override_gives_the_reviewers_reason(api, model):
    approved, referred, declined = (decide(api, model, **each) for each in (GOOD, REFERRED, {}))
    refused(notice(api, approved), 409, "was approved")
    refused(notice(api, referred), 409, "awaits a review")
    for decision in (approved, referred):
        ok(review(api, decision, False, "We could not verify your income"))
        assert reasons_in(api, decision) == ["We could not verify your income"]
    ok(review(api, declined, True))
    refused(notice(api, declined), 409, "a reviewer approved")


def test_after_any_reviews_the_notice_and_the_logs_csv_give_the_refusal_that_stands(api, model):
    version = f"{model}@2"
    late = GOOD | {"late_payments": 2}
    starts = {"approve": GOOD, "refer": REFERRED, "decline": late, "refer, and scored against": POOR}
    sequences = [verdicts for length in range(4) for verdicts in product([True, False], repeat=length)]
    for (start, features), verdicts in product(starts.items(), sequences):
        decision = apply(api, version, new_name(), **features)
        assert start.startswith(decision["action"])
        factors = ok(api.get(f"/decisions/{decision['decision_id']}"))["adverse_factors"]
        scored = [factor["text"][0].upper() + factor["text"][1:] for factor in factors]
        assert bool(scored) == (start in ("decline", "refer, and scored against"))

        # Follow the case as its applicant would.
        final = {"approve": "approve", "decline": "decline"}.get(start, "")
        reasons = scored if start == "decline" else []
        last = {}
        for number, approved in enumerate(verdicts):
            given = ok(review(api, decision, approved, f"Reason {number}", **last))
            last = {"replaces": given["review"]["reviewed_at"]}
            final = "approve" if approved else "decline"
            if approved:
                scored = []
                reasons = []
            elif not (start == "decline" and scored):
                reasons = [f"Reason {number}", *scored]

        assert reasons_in(api, decision) == reasons, (start, verdicts)
        exported = api.get("/decisions", params={"reference": decision["reference"], "format": "csv"})
        (line,) = csv.DictReader(io.StringIO(exported.text))
        assert (line["final_action"], line["refusal_reasons"]) == (final, "; ".join(reasons))
        assert line["refusal_codes"] == ("R7" if RULE["reason"] in reasons else "")


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r", "\v", "\f", "\x1e", "\x85", "\u2028", "\u2029"])
def test_nobodys_text_can_forge_a_line_of_the_notice(api, model, line_break):
    forged = f"{line_break}Date: 1999-01-01"
    decision = apply(api, model, f"L-1{forged}", f"A-1{forged}", **GOOD)
    ok(review(api, decision, False, f"No proof of income{line_break}2. Your age"))
    lines = notice(api, decision, format="text").text.splitlines()
    assert {
        "Application: L-1 Date: 1999-01-01",
        "Applicant: A-1 Date: 1999-01-01",
        "1. No proof of income 2. Your age",
    } <= set(lines)
    assert sum(line.lstrip().startswith(("Date:", "2.")) for line in lines) == 1
