"""What a version holds, and when it goes live, if nobody asks for anything."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from tests.client import finish, new_name, ok, refused, train, upload

PEOPLE = "surname,sex,income,status\n" + "".join(
    f"Surname{n % 20},{'FM'[n % 2]},{n},{'repaid' if n % 3 else 'defaulted'}\n" for n in range(60)
)
LEAKY = "recovered,status\n" + "no,repaid\nno,repaid\nyes,defaulted\n" * 20


def test_a_first_version_that_leaks_its_target_goes_live_only_when_asked(api):
    name = new_name()
    body = {"model": name, "dataset": upload(api, LEAKY)["id"], "target": "status", "favorable": "repaid", "params": {}}
    asked = {"model": name, "features": {"recovered": "no"}, "record": False}
    warnings = {each["code"]: each["message"] for each in finish(api, "/train", body)["warnings"]}
    assert "target_leak" in warnings and f"PUT /models/{name}/aliases/production" in warnings["not_in_production"]
    refused(api.post("/predict", json=asked), 404, "Promote", f"{name}@1")

    file, copy = api.get(f"/models/{name}/versions/1/export").content, new_name()
    assert ok(api.post(f"/models/{copy}/import", content=file), 201)["warnings"][-1]["code"] == "not_in_production"
    assert ok(api.get(f"/models/{copy}"))["aliases"] == {}

    ok(api.put(f"/models/{name}/aliases/production", json={"version": 1}))
    assert ok(api.post("/predict", json=asked))["version"] == 1
    promoted = finish(api, "/train", body | {"model": new_name(), "promote": True})
    assert ok(api.get(f"/models/{promoted['model']}"))["aliases"] == {"production": 1}


@pytest.fixture(scope="module")
def people(api):
    return upload(api, PEOPLE)


def stored(server, statement, *values):
    with closing(sqlite3.connect(server.database_url.removeprefix("sqlite:///"), timeout=30)) as db, db:
        return db.execute(statement, values).fetchone()


def test_a_version_holds_no_values_of_a_column_that_it_does_not_use(api, sqlite_server, people):
    version = train(api, people, "status", exclude=["surname"], protected=["sex"], params={"max_depth": 2})
    (document,) = stored(sqlite_server, "SELECT document FROM model_versions WHERE model = ?", version["model"])
    assert b"Surname" not in document
    assert json.loads(document)["content"]["readings"]["sex"]["labels"] == ["F", "M"]
    assert api.get(f"/models/{version['model']}/versions/1/export").content == document


def test_such_values_in_an_older_version_are_neither_exported_nor_imported(api, sqlite_server, people):
    name, copy = new_name(), new_name()
    finish(
        api,
        "/train",
        {"model": name, "dataset": people["id"], "target": "status", "features": ["income"], "params": {}},
    )
    file = ok(api.get(f"/models/{name}/versions/1/export"))
    file["content"]["readings"]["surname"] |= {"format_version": 1, "labels": ["Surname1", "Surname2"]}
    old = json.dumps(file).encode()
    change = "UPDATE model_versions SET document = ?, sha256 = ? WHERE model = ?"
    stored(sqlite_server, change, old, hashlib.sha256(old).hexdigest(), name)

    decision = ok(api.post("/predict", json={"model": name, "features": {"income": 3}}))
    exported = api.get(f"/models/{name}/versions/1/export")
    assert "Surname" not in exported.text and ok(exported)["fingerprint"] == file["fingerprint"]
    ok(api.get(f"/decisions/{decision['decision_id']}"))
    ok(api.post(f"/models/{copy}/import", content=old), 201)
    assert b"Surname" not in stored(sqlite_server, "SELECT document FROM model_versions WHERE model = ?", copy)[0]


@pytest.mark.parametrize("option", ["label", "reason", "reason_code"])
def test_wording_has_a_limit(api, people, option):
    body = {"model": "m", "dataset": people["id"], "target": "status", "feature_info": {"income": {option: "x" * 1001}}}
    assert len(refused(api.post("/train", json=body), 422, option, "1,000")["detail"]) < 500
