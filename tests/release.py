"""`python -m tests.release` adds this release's folder to `tests/released`, whose files are never edited.

It stores all that the first release did, and one of each thing that has been added since.
"""

import io
from unittest import mock

import pandas as pd

from tests.client import finish, ok, train, upload
from tests.released import record
from tests.service.ledger.steps import GOOD, REFERRED, apply, review
from tests.synthetic import bureau_file
from whytree.service.demo import later_loans
from whytree.service.examples import EXAMPLE_FEATURES

POLICY = {
    "cutoff": 0.7,
    "refer_from": 0.5,
    "rules": [
        {"name": "arrears", "action": "decline", "when": [{"feature": "late_payments", "operator": ">", "operand": 3}]}
    ],
    "notice": {"heading": "Example Lender", "closing": "You may ask for a review."},
    "promote": True,
}


def store_everything(api, as_at_first=record.store_everything):
    addresses, what_ifs, download = as_at_first(api)
    book = pd.read_csv(io.BytesIO(later_loans(rows=1500)))
    book = book.assign(loan_id=[f"S-{row}" for row in book.index], p_a=book.age / 100, p_b=1 - book.age / 100)
    later = upload(api, book.to_csv(index=False).encode(), "synthetic-later.csv")
    roles = {
        "favorable": "repaid",
        "exclude": ["p_a", "p_b"],
        "test_from": {"column": "applied_on", "date": "2025-10-01"},
    }
    train(api, later, "status", "card", family="scorecard", tune={"max_splits": 12, "folds": 2}, **roles)
    ok(api.post("/models/card/versions/1/revise", json=POLICY), 201)
    pmml = api.get("/models/loans/versions/1/tree?format=pmml").content
    ok(api.post("/models/brought/import", params={"favorable": "repaid", "dataset": later["id"]}, content=pmml), 201)
    coded = bureau_file(1500)
    bureau = upload(api, coded.to_csv(index=False).encode(), "synthetic-bureau.csv")
    train(api, bureau, "status", "bureau", favorable="good", tune={"max_leaves": 16, "folds": 2})

    cases = [{}, GOOD, REFERRED, REFERRED, {"late_payments": 5}]
    aged = [{"age": 40} | changes for changes in cases]
    decided = [apply(api, "card", f"L-{at}", f"B-{at}", **changes) for at, changes in enumerate(aged)]
    first = ok(review(api, decided[2], True))["review"]
    ok(review(api, decided[2], False, "Corrected", replaces=first["reviewed_at"]))
    for outcome in ("repaid", "defaulted"):
        ok(api.post("/outcomes", json={"reference": "L-1", "outcome": outcome}))
    decided.append(apply(api, "brought", "L-5", "B-5", age=40))
    few = upload(api, book[:80].to_csv(index=False).encode(), "synthetic-few.csv")
    finish(api, "/scorings", {"model": "card", "dataset": few["id"], "record": True, "applicant_id_column": "loan_id"})
    ok(api.post("/decisions/erase", json={"applicant_id": "S-3"}))

    on_later = {"model": "card", "dataset": later["id"]}
    audit = finish(api, "/audits", on_later | {"probabilities": {"group": {"a": "p_a", "b": "p_b"}}})["audit"]
    by_month = {"by": {"every": "month", "column": "applied_on"}}
    evaluation = finish(api, "/evaluations", on_later | by_month)["evaluation"]

    addresses += [
        f"/audits/{audit}",
        f"/evaluations/{evaluation}",
        "/scorings",
        "/decisions?action=refer&reviewed=false",
    ]
    addresses += [f"/decisions/{each['decision_id']}" for each in decided]
    versions = ("card/versions/1", "card/versions/2", "brought/versions/1", "bureau/versions/1")
    addresses += [f"/models/{version}{part}" for version in versions for part in ("", "/tree", "/export")]
    what_ifs += [
        {"model": model, "record": False, "features": EXAMPLE_FEATURES | {"age": 40}} for model in ("card", "brought")
    ]
    refused = coded[coded.status != "good"].drop(columns="status").dropna()[:4].to_dict("records")
    what_ifs += [{"model": "bureau", "record": False, "features": features} for features in refused]
    return addresses, what_ifs, download


if __name__ == "__main__":
    with mock.patch.object(record, "store_everything", store_everything):
        record.main()
