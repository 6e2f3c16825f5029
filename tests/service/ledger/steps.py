"""Requests that the tests of decisions share."""

from tests.client import ok
from whytree.service.examples import EXAMPLE_FEATURES


def application(model, applicant_id=None, record=True, **changes):
    return {"model": model, "applicant_id": applicant_id, "record": record, "features": EXAMPLE_FEATURES | changes}


def batch(model, *applicant_ids):
    rows = [
        {"applicant_id": applicant_id, "features": EXAMPLE_FEATURES | {"credit_score": 500 + 37 * at % 350}}
        for at, applicant_id in enumerate(applicant_ids)
    ]
    return {"model": model, "rows": rows}


def decide(client, model, applicant_id=None, route="/predict", **changes):
    return ok(client.post(route, json=application(model, applicant_id, **changes)))


def logged(client, **search):
    """Every decision that a search finds, newest first."""
    items, cursor = [], {}
    while True:
        page = ok(client.get("/decisions", params={"limit": 1000} | search | cursor))
        items += page["items"]
        if page["next"] is None:
            return items
        cursor = {"cursor": page["next"]}


def changes(client, after="", **query):
    """Every item of the feed past a cursor, and the cursor that follows them."""
    items = []
    while True:
        page = ok(client.get("/decisions/changes", params={"after": after, **query}))
        items += page["items"]
        after = page["next"]
        if not page["items"]:
            return items, after


def ids(decisions):
    return [decision["decision_id"] for decision in decisions]


def review(client, decision, favorable, reason="Seen by a person", **more):
    body = {"favorable": favorable, "reason": reason, **more}
    return client.post(f"/decisions/{decision['decision_id']}/review", json=body)


def apply(client, model, reference, applicant_id=None, **changes):
    return ok(client.post("/predict", json=application(model, applicant_id, **changes) | {"reference": reference}))


GOOD = {"credit_score": 820, "debt_to_income": 0.1, "income": 90000, "late_payments": 0, "occupation": "office"}
REFERRED = GOOD | {"credit_score": 82000}  # far out of range


def report(client, **body):
    return ok(client.post("/outcomes", json=body))


def counts(**changed):
    """The counts in a receipt for outcomes."""
    return {"recorded": 0, "replaced": 0, "reverted": 0, "unchanged": 0, "ignored": 0} | changed


def outcomes_of(client, *decisions):
    return [ok(client.get(f"/decisions/{each['decision_id']}"))["outcome"] for each in decisions]
