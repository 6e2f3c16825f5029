import csv
import io
import json
import shutil
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import whytree
from tests.client import new_name, ok, refused, train
from tests.processes import Server, run_command, wait_until
from tests.service.ledger.steps import application, batch, counts, decide, ids, logged

AWKWARD = [
    "a/b?c&d=e#f",
    "O'Brien\"; DROP TABLE decisions; --",
    "申請者 ١٧ 🙂",
    "=1+1",
    "%",
    "tab\tand\\N\nline",
    "🙂" * 256,
]


def test_a_decision_holds_its_inputs_as_sent(each_api, install):
    model = install(each_api)
    sent = {"income": "31000", "late_payments": 2.0, "sex": "female", "note": "back\\slash\t\u2028é"}
    answer = decide(each_api, model, "A-17", **sent)
    (record,) = logged(each_api, model=model)
    assert record.items() >= answer.items()
    assert json.dumps(record["features"]) == json.dumps(application(model, **sent)["features"])
    assert record["caller"] == "anonymous"
    assert abs(datetime.fromisoformat(record["decided_at"]) - datetime.now().astimezone()) < timedelta(minutes=10)


def test_any_applicant_id_stays_text_in_searches_and_csv(each_api, install):
    model = install(each_api)
    results = ok(each_api.post("/predict/batch", json=batch(model, *AWKWARD)))["results"]
    for result in results:
        assert ids(logged(each_api, applicant_id=result["applicant_id"], model=model)) == [result["decision_id"]]
    file = each_api.get("/decisions", params={"model": model}, headers={"Accept": "text/csv"})
    assert file.headers["content-type"].startswith("text/csv")
    rows = list(csv.DictReader(io.StringIO(file.content.decode("utf-8-sig"), newline="")))[::-1]
    assert [row["applicant_id"] for row in rows] == [id.replace("=1+1", "'=1+1") for id in AWKWARD]
    assert rows[0]["path"] == "; ".join(step["text"] for step in results[0]["path"])
    assert json.loads(rows[0]["features"]) == batch(model, "")["rows"][0]["features"]


def test_searches_filter_by_version_and_period_and_page_without_repeats(each_api, install):
    model = install(each_api, install(each_api))
    made = ids(decide(each_api, f"{model}@{1 + at % 2}", "A") for at in range(5))[::-1]
    assert ids(logged(each_api, model=model, limit=2)) == made
    assert ids(logged(each_api, model=f"{model}@2")) == made[1::2]
    assert ids(logged(each_api, model=f"{model}@production")) == made[::2]

    times = [record["decided_at"] for record in logged(each_api, model=model)]
    east = datetime.fromisoformat(times[3]).astimezone(timezone(timedelta(hours=5))).isoformat()
    assert ids(logged(each_api, model=model, **{"from": east, "to": times[1]})) == made[2:4]
    assert ids(ok(each_api.get(f"/decisions?model={model}&to={east}"))["items"]) == made[4:]
    assert ids(logged(each_api, model=model, **{"from": times[-1][:10], "to": times[0][:10]})) == made
    assert ids(logged(each_api, model=model, to="9999-12-31")) == made
    assert logged(each_api, model=model, **{"from": "0001-01-01", "to": "1969-12-31"}) == []
    assert len(each_api.get("/decisions", params={"model": model, "format": "csv", "limit": 2}).text.splitlines()) == 3


@pytest.mark.parametrize("format", ["json", "csv"])
@pytest.mark.parametrize(
    ("query", "status", "word"),
    [
        ("cursor=nonsense", 422, "cursor"),
        ("from=31/03/2026", 422, "from"),
        ("to=9999-12-31T23:59:59-23:00", 422, "to"),
        ("from=2026-04-01&to=2026-03-01", 422, "earlier"),
        ("applicant=A-17", 422, "applicant_id"),
        ("model=nothing", 404, "nothing"),
    ],
)
def test_a_bad_search_is_refused(api, format, query, status, word):
    refused(api.get(f"/decisions?format={format}&{query}"), status, word)


def test_an_explanation_outlives_retraining_and_promotion(api, loans_data):
    model, options = new_name(), {"favorable": "repaid", "protected": ["sex", "age"]}
    info = {"credit_score": {"label": "bureau score", "reason": "Score too low", "reason_code": "R3"}}
    train(api, loans_data, "status", model, params={"max_depth": 4}, feature_info=info, cutoff=0.6, **options)
    first = decide(api, model, "A-17", "/explain", misspelt=1)
    train(api, loans_data, "status", model, params={"max_depth": 1}, promote=True, **options)
    wait_until(lambda: decide(api, model)["version"] == 2, "the promotion")
    later = ok(api.get(f"/decisions/{first['decision_id']}"))
    assert later.items() >= first.items() and later["cutoff"] == 0.6
    assert "bureau score" in json.dumps(first) and first["warnings"]
    refused(api.get("/decisions/0123"), 404, "0123")


def test_an_explanation_outlives_a_release_with_other_default_wording(api, sqlite_server, install, tmp_path):
    first = decide(api, install(api), "A-17", "/explain")
    release = shutil.copytree(Path(whytree.__file__).parent, tmp_path / "whytree")
    defaults = release / "core" / "analysis" / "explain" / "wording.py"
    defaults.write_text(defaults.read_text().replace('"{name} is {phrase}"', '"{name} REWORDED {phrase}"'))
    later = Server(sqlite_server.database_url, tmp_path, "--no-worker")
    later.env["PYTHONPATH"] = str(tmp_path)
    default = "from whytree.core.analysis.explain.wording import Wording; print(Wording().condition)"
    assert b"REWORDED" in subprocess.check_output([sys.executable, "-c", default], env=later.env, cwd=tmp_path)
    with later:
        assert ok(later.client.get(f"/decisions/{first['decision_id']}")).items() >= first.items()


def test_outcomes_are_stored_singly_and_in_bulk_and_can_be_corrected(each_api, install):
    model = install(each_api)
    first, second = ids(decide(each_api, model) for _ in range(2))
    single = {"decision_id": first, "outcome": "repaid"}
    assert ok(each_api.post("/outcomes", json=single)) == counts(recorded=1)
    assert ok(each_api.post("/outcomes", json=single)) == counts(unchanged=1)
    rows = [{"decision_id": first, "outcome": "Defaulted"}, {"decision_id": second, "outcome": "repaid"}]
    assert ok(each_api.post("/outcomes", json={"rows": rows})) == counts(recorded=2, replaced=1)
    assert [record["outcome"] for record in logged(each_api, model=model)] == ["repaid", "defaulted"]


def test_one_bad_outcome_stores_none(each_api, install):
    model = install(each_api)
    good = {"decision_id": decide(each_api, model)["decision_id"], "outcome": "repaid"}
    for bad, status, words in [
        ({"decision_id": "nothing"}, 404, ["rows[1].decision_id", "nothing"]),
        ({"outcome": "repayed"}, 422, ["rows[1].outcome", "'repaid'"]),
        ({"outcome": None}, 422, ["rows[1].outcome"]),
        ({"outcome": "defaulted"}, 422, ["contradicts"]),
    ]:
        refused(each_api.post("/outcomes", json={"rows": [good, good | bad]}), status, *words)
    for body in ({}, {"outcome": "repaid"}, good | {"rows": [good]}):
        refused(each_api.post("/outcomes", json=body), 422, "either")
    assert logged(each_api, model=model)[0]["outcome"] is None


def test_erasure_reaches_decisions_outcomes_and_retries_and_spares_others(each_api, install):
    model, person = install(each_api), new_name()
    request = {"json": batch(model, "other", person), "headers": {"Idempotency-Key": person}}
    other, theirs = ids(ok(each_api.post("/predict/batch", **request))["results"])
    decide(each_api, model, person)
    ok(each_api.post("/outcomes", json={"rows": [{"decision_id": id, "outcome": "repaid"} for id in (other, theirs)]}))
    head = ok(each_api.get("/decisions/head"))["head"]

    assert ok(each_api.post("/decisions/erase", json={"applicant_id": person})) == {
        "erased": 2,
        "outcomes": 1,
        "reviews": 0,
        "scorings": [],
        "datasets": [],
    }
    refused(each_api.post("/predict/batch", **request), 410, "erased")
    refused(each_api.get(f"/decisions/{theirs}"), 410, "erased")
    refused(each_api.post("/outcomes", json={"decision_id": theirs, "outcome": "repaid"}), 410, "erased")
    assert [(each["decision_id"], each["outcome"]) for each in logged(each_api, model=model)] == [(other, "repaid")]
    assert ok(each_api.post("/decisions/erase", json={"applicant_id": person}))["erased"] == 0
    report = ok(each_api.get("/decisions/verify", params={"head": head}))
    assert report["valid"] and report["erased"] >= 2 and report["head"] != head
    events = each_api.get("/events", params={"action": "applicant_erased"})
    assert (
        ok(events)["items"][0]["detail"] == {"decisions": 2, "outcomes": 1, "reviews": 0} and person not in events.text
    )


def test_roles_see_only_what_they_should_and_erasure_leaves_no_bytes(start_server, sqlite_url, install, tmp_path):
    server = start_server(sqlite_url, "--no-worker")
    client, model = server.client, install(server.client)
    keys = {
        name: run_command(sqlite_url, "keys", "create", "--name", name, "--role", role).stdout.strip()
        for name, role in [("web", "scorer"), ("branch", "scorer"), ("audit", "auditor"), ("root", "admin")]
    }
    wait_until(lambda: client.get("/models").status_code == 401, "the keys")

    def send(name, path, body=None):
        headers = {"Authorization": f"Bearer {keys[name]}", "Idempotency-Key": "same"}
        return wait_until(
            lambda: (
                (sent := client.request("POST" if body else "GET", path, json=body, headers=headers)).status_code != 401
                and sent
            ),
            "the key",
        )

    body = application(model, "Wilhelmina-Quist", purpose="a harpsichord")
    web, branch = (ok(send(name, "/predict", body))["decision_id"] for name in ("web", "branch"))
    assert web != branch
    assert ok(send("web", f"/decisions/{web}"))["caller"] == "web"
    assert ok(send("audit", f"/decisions/{branch}"))["caller"] == "branch"
    assert ok(send("audit", "/explain", body | {"record": False}))["decision_id"] is None
    for name, path, sent in [
        ("web", f"/decisions/{branch}", None),
        ("web", "/decisions", None),
        ("web", "/decisions/verify", None),
        ("web", "/decisions/erase", {"applicant_id": "x"}),
        ("audit", "/decisions/erase", {"applicant_id": "x"}),
        ("audit", "/predict", body),
        ("audit", "/explain/batch", batch(model, "x")),
        ("audit", "/outcomes", {"decision_id": web, "outcome": "repaid"}),
    ]:
        refused(send(name, path, sent), 403)

    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir() if path.is_file())

    assert b"Wilhelmina" in on_disk() and b"harpsichord" in on_disk()
    ok(send("root", "/decisions/erase", {"applicant_id": "Wilhelmina-Quist"}))
    assert b"Wilhelmina" not in on_disk() and b"harpsichord" not in on_disk()
    assert ok(send("audit", "/events?action=applicant_erased"))["items"][0]["created_by"] == "root"
