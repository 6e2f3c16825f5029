"""`python -m tests.release` adds this release's folder to `tests/released`, whose files are never edited.

It stores all that the first release did, and one of each thing that has been added since.
"""

import io
from contextlib import contextmanager
from functools import partial
from unittest import mock

import httpx
import pandas as pd

from tests.client import finish, ok, train, upload
from tests.processes import Server, run_command
from tests.released import record
from tests.service.ledger.steps import GOOD, REFERRED, apply, review
from tests.sign_on import Provider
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
WHOLE_POLICY = {
    "inputs": {"fraud_flag": {"type": "categorical", "values": ["yes", "no"]}},
    "derived": {"loan_to_income": "loan_amount / income"},
    "cutoff_score": 495,
    "refer_score": 480,
    "rules": [
        {
            "name": "fraud",
            "action": "decline",
            "overridable": False,
            "when": [{"feature": "fraud_flag", "operator": "in", "operand": ["yes"]}],
        },
        {"name": "cap", "action": "decline", "when": [{"feature": "loan_to_income", "operator": ">", "operand": 0.6}]},
    ],
    "grades": [
        {"name": "A", "from_score": 540, "terms": {"apr": 6.9, "limit": 60000}},
        {"name": "B", "from_score": 0, "terms": {"apr": 12.9, "limit": 20000}},
    ],
    "feature_info": {"home": {"order": ["rent", "mortgage", "own"]}, "years_employed": {"missing": "not in work"}},
}
# Approved in the best grade, held back, referred, refused for the score, over the cap, and refused for good.
DESK_CASES = [
    {"fraud_flag": "no", "age": 40} | changes
    for changes in (
        GOOD,
        GOOD | {"credit_score": 620, "debt_to_income": 0.4},
        REFERRED,
        {},
        GOOD | {"loan_amount": 60000},
        GOOD | {"fraud_flag": "yes"},
    )
]


def store_since_2(api):
    """Scorecards, policies, reviews, imports and evaluations."""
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

    addresses = [
        f"/audits/{audit}",
        f"/evaluations/{evaluation}",
        "/scorings",
        "/decisions?action=refer&reviewed=false",
    ]
    addresses += [f"/decisions/{each['decision_id']}" for each in decided]
    versions = ("card/versions/1", "card/versions/2", "brought/versions/1", "bureau/versions/1")
    addresses += [f"/models/{version}{part}" for version in versions for part in ("", "/tree", "/export")]
    what_ifs = [
        {"model": model, "record": False, "features": EXAMPLE_FEATURES | {"age": 40}} for model in ("card", "brought")
    ]
    refused = coded[coded.status != "good"].drop(columns="status").dropna()[:4].to_dict("records")
    what_ifs += [{"model": "bureau", "record": False, "features": features} for features in refused]
    return addresses, what_ifs


def command(url, *arguments):
    done = run_command(url, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@contextmanager
def holding_new_key(api, url, name, role, *options):
    key = command(url, "keys", "create", "--name", name, "--role", role, *options)
    headers = {"Authorization": f"Bearer {key}"}
    with httpx.Client(base_url=api.base_url, headers=headers, timeout=300, trust_env=False) as client:
        yield client


def store_versions_since_3(api):
    """A sample, a whole policy, safeguards and edits of both families. Returns the data set."""
    book = pd.read_csv(io.BytesIO(later_loans(rows=2000)))
    book.loc[::10, "status"] = "current"
    book.loc[(book.status == "defaulted") & (book.index % 2 == 1), "status"] = "written off"
    dataset = upload(api, book.to_csv(index=False).encode(), "synthetic-statuses.csv")
    sample = {
        "labels": {"good": ["repaid"], "bad": ["defaulted", "written off"], "ignore": ["current"]},
        "where": [{"feature": "applied_on", "operator": "<", "operand": "2025-10-01"}],
        "favorable": "good",
        "exclude": ["applied_on"],
        "protected": ["sex", "age"],
        "bands": {"age": [25, 62]},
    }
    tune = {"max_splits": 16, "folds": 2}
    train(api, dataset, "status", "desk", family="scorecard", tune=tune, promote=True, **sample, **WHOLE_POLICY)
    tables = {"income": {"edges": [25000, 50000], "points": [-10, 0, 10]}}
    finish(api, "/models/desk/versions/1/edit", {"tables": tables, "reason": "Round bands"})
    nodes = {"0": {"feature": "credit_score", "threshold": 650}}
    finish(api, "/models/loans/versions/1/edit", {"nodes": nodes, "reason": "A round threshold"})
    return dataset


def approve_as_a_person(url, folder, proposal):
    with Provider(folder) as provider, Server(url, folder, "--no-worker", **provider.settings) as server:
        provider.sign_in(server.client, "approver")
        codes = [concern["code"] for concern in proposal["readiness"]["concerns"]]
        form = {"reason": "As minuted", "acknowledged": codes}
        assert server.client.post(f"/console/promotions/{proposal['id']}/approve", data=form).status_code == 303


def store_control(api, url, folder):
    """Each step of change control, which leaves version 2 in production. Returns the proposals."""
    command(url, "control", "--model", "desk", "--approvals", "1", "--reason", "Model risk policy")
    with (
        holding_new_key(api, url, "credit-risk", "modeller", "--owner", "modeller") as modeller,
        holding_new_key(api, url, "head-of-credit", "approver") as approver,
    ):
        proposals = []

        def propose(version):
            body = {"version": version, "reason": "For the winter"}
            proposals.append(ok(modeller.post("/models/desk/promotions", json=body), 201))
            return f"/promotions/{proposals[-1]['id']}"

        ok(modeller.post("/models/desk/versions/2/revise", json={"cutoff_score": 505}), 201)
        ok(approver.post(f"{propose(3)}/reject", json={"reason": "Too strict"}))
        ok(modeller.post(f"{propose(3)}/withdraw", json={"reason": "Not yet"}))
        propose(2)
        approve_as_a_person(url, folder, proposals[-1])
        ok(approver.post(f"{propose(3)}/approve", json={"reason": "Arrears are rising"}))
        ok(approver.put("/models/desk/aliases/production", json={"version": 2, "reason": "Too few approvals"}))
        propose(3)
    return [f"/promotions/{proposal['id']}" for proposal in proposals]


def store_decisions_since_3(api, url, dataset):
    """Graded decisions under a key that is then replaced, a review, a file of outcomes, and their figures."""
    with holding_new_key(api, url, "backend", "scorer") as backend:
        decided = [apply(backend, "desk@2", f"D-{at}", f"C-{at}", **case) for at, case in enumerate(DESK_CASES)]
    command(url, "keys", "create", "--name", "backend-2", "--role", "scorer", "--replaces", "backend")
    command(url, "keys", "revoke", "backend")
    ok(review(api, decided[2], True))
    outcomes = upload(api, b"reference,status\nD-0,repaid\nD-1,written off\nD-2,current\nD-9,repaid\n", "synthetic.csv")
    ok(api.post("/outcomes", json={"dataset": outcomes["id"]}))
    audit = finish(api, "/audits", {"model": "desk@2"})["audit"]
    evaluation = finish(api, "/evaluations", {"model": "desk@2", "dataset": dataset["id"]})["evaluation"]
    addresses = [f"/decisions/{each['decision_id']}" for each in decided]
    return [*addresses, "/decisions/changes", "/outcomes/files", f"/audits/{audit}", f"/evaluations/{evaluation}"]


def store_since_3(api, url, folder):
    dataset = store_versions_since_3(api)
    addresses = store_control(api, url, folder) + store_decisions_since_3(api, url, dataset)
    addresses += ["/models/desk", "/models/desk/control", "/events"]
    versions = ("desk/versions/1", "desk/versions/2", "loans/versions/3")
    addresses += [f"/models/{each}{part}" for each in versions for part in ("", "/tree", "/export", "/characteristics")]
    return addresses, [{"model": "desk", "record": False, "features": EXAMPLE_FEATURES | case} for case in DESK_CASES]


def store_everything(url, folder, api, as_at_first=record.store_everything):
    addresses, what_ifs, download = as_at_first(api)
    for more_addresses, more_what_ifs in (store_since_2(api), store_since_3(api, url, folder)):
        addresses += more_addresses
        what_ifs += more_what_ifs
    return addresses, what_ifs, download


def record_everything(url, folder, as_at_first=record.record):
    with mock.patch.object(record, "store_everything", partial(store_everything, url, folder)):
        return as_at_first(url, folder)


if __name__ == "__main__":
    with mock.patch.object(record, "record", record_everything):
        record.main()
