"""The statement of reasons, as an applicant gets it."""

import pytest

from tests.client import ok, refused, train
from tests.service.ledger.steps import GOOD, REFERRED, apply, decide, review
from tests.service.web.console.pages import Page

RULE = {"name": "arrears", "action": "decline", "reason": "Payments <b>were</b> late"} | {
    "when": [{"feature": "late_payments", "operator": ">=", "operand": 2}]
}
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
