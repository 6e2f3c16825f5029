"""Whatever reads recorded decisions refuses one that was edited in the database."""

import sqlite3
from contextlib import closing

from tests.client import ok, refused
from tests.service.ledger.steps import application, decide


def test_every_reader_refuses_an_edited_decision(start_server, sqlite_url, install):
    api = start_server(sqlite_url, "--no-worker").client
    model = install(api)
    request = {"json": application(model, "A-1", sex="female"), "headers": {"Idempotency-Key": "one"}}
    id = ok(api.post("/predict", **request))["decision_id"]
    readers = [
        lambda: api.post("/audits", json={"model": model, "decisions": {}, "protected": ["sex"]}),
        lambda: api.post("/comparisons", json={"baseline": model, "candidate": model, "decisions": {}}),
        lambda: api.get(f"/models/{model}/versions/1/drift"),
        lambda: api.post("/outcomes", json={"decision_id": id, "outcome": "repaid"}),
        lambda: api.post("/predict", **request),
        lambda: api.get(f"/decisions/{id}"),
        lambda: api.get("/decisions", params={"format": "parquet"}),
    ]
    assert all(read().is_success for read in readers)
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), timeout=30)) as db, db:
        db.execute("UPDATE decisions SET features = replace(features, 'female', 'male')")
    for read in readers:
        assert refused(read(), 409, id, "whytree verify")["code"] == "record_altered"


def test_an_audit_refuses_a_period_from_which_a_decision_was_taken(start_server, sqlite_url, install):
    api = start_server(sqlite_url).client
    model = install(api)
    ids = [decide(api, model, sex=sex)["decision_id"] for sex in ("female", "male", "female", "male")]
    later = {"from": ok(api.get(f"/decisions/{ids[2]}"))["decided_at"]}

    def error(period):
        body = {"model": model, "decisions": period, "protected": ["sex"]}
        return (ok(api.post("/audits", json=body, params={"wait": 300}))["error"] or {}).get("code")

    assert error({}) is None
    for change in ("UPDATE decisions SET model = 'other'", "DELETE FROM decisions"):
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), timeout=30)) as db, db:
            db.execute(f"{change} WHERE id = ?", [ids[0]])
        assert (error({}), error(later)) == ("record_altered", None)
