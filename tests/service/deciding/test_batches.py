"""A large batch is decided by column, and a small one by row. Nobody can tell which it was."""

import json
import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sqlalchemy import select

from tests.client import ok, refused, train, upload
from tests.synthetic import bureau_file
from whytree.core.schema.reading import Reading
from whytree.service.kit.database.database import Database
from whytree.service.ledger.tables import decisions

SMALL = 30
AWKWARD = ["100%", "%b", '"value":null', 'a",\n  "b', "back\\", "é甕"]
RULES = [
    {"name": "5% late", "when": [{"feature": "late_payments", "operator": ">", "operand": 2}], "action": "decline"},
    {"name": "asks", "when": [{"feature": "inquiries", "operator": ">", "operand": 3}], "action": "refer"},
]


def book(rows, seed):
    frame = bureau_file(rows, seed).rename(columns={"income": "income %s"})
    kind = np.random.default_rng(seed).integers(0, 3, rows) + 3 * (frame.status == "good") * (frame.age % 3 > 0)
    return frame.assign(state=np.array(AWKWARD)[kind])


@pytest.fixture(scope="module", params=["tree", "scorecard"])
def model(api, request):
    dataset = upload(api, book(2000, 0).to_csv(index=False).encode())
    options = {"favorable": "good", "protected": ["age"], "cutoff": 0.6, "refer_from": 0.45, "rules": RULES}
    size = {"params": {"max_leaf_nodes": 24}} if request.param == "tree" else {}
    return train(api, dataset, "status", family=request.param, **options, **size)["model"]


def applications(count):
    """With codes, missing values, numbers as text, values far out of range, new categories and unknown names."""
    rng, rows = np.random.default_rng(1), []
    oddities = [{"state": "new"}, {"utilization": "41.0"}, {"income %s": 1e12}, {"extra": [1]}, {"Age": 1, "b": None}]
    for at, features in enumerate(json.loads(book(count, 1).drop(columns="status").to_json(orient="records"))):
        own = {name: f"{AWKWARD[at % 6]}{at}" for name in ("applicant_id", "reference") if rng.random() < 0.6}
        rows.append(own | {"features": features | (oddities[at % 5] if rng.random() < 0.2 else {})})
    return rows


def ask(api, model, rows, record=True, **headers):
    return api.post("/predict/batch", json={"model": model, "rows": rows, "record": record}, headers=headers)


def results_text(response):
    ok(response)
    return re.sub(r'"decision_id":"\w{32}"', "", response.text.split('"results":[', 1)[1].removesuffix("]}"))


@pytest.mark.parametrize("record", [False, True])
def test_the_answer_has_the_same_bytes(api, model, record):
    rows = applications(300)
    by_row = [results_text(ask(api, model, rows[at : at + SMALL], record)) for at in range(0, 300, SMALL)]
    whole = results_text(ask(api, model, rows, record))
    assert whole.split("},{") == ",".join(by_row).split("},{")
    assert all(each in whole for each in ("refer_band", "refer_rule", "out_of_range", "unknown_feature", "5% late"))


def test_the_log_has_the_same_bytes_in_the_order_of_the_rows(api, sqlite_server, model):
    rows = applications(300)
    parts = [rows, *(rows[at : at + SMALL] for at in range(0, 300, SMALL))]
    ids = [each["decision_id"] for part in parts for each in ok(ask(api, model, part))["results"]]
    kept = decisions.c["applicant_id", "features", "result", "reference", "awaits_review", "version_sha256", "caller"]
    database = Database(sqlite_server.database_url)
    with database.read() as connection:
        stored = connection.execute(select(*kept).where(decisions.c.id.in_(ids)).order_by(decisions.c.id)).all()
    database.close()
    assert len(stored) == 600 and stored[:300] == stored[300:]
    assert ok(api.get(f"/decisions/{ids[299]}"))["applicant_id"] == rows[-1].get("applicant_id")


def test_a_retry_gets_the_first_answer(api, model):
    first, again = (ask(api, model, applications(100), **{"Idempotency-Key": model}) for _ in range(2))
    assert ok(first) and first.content == again.content


@pytest.mark.parametrize("fault", [{"inquiries": "many"}, {"inquiries": True}, {"state": [1]}, {"age": "old"}, None])
def test_the_first_bad_row_is_named_as_in_a_small_batch(api, model, fault):
    rows = applications(100)
    rows[7]["features"] = rows[7]["features"] | fault if fault else {"state": "new"}
    rows[9]["features"]["months_since_late"] = "long"
    assert refused(ask(api, model, rows), 422, "rows[7]") == refused(ask(api, model, rows[:SMALL]), 422)


NUMBERS = st.one_of(st.integers(-(2**64), 2**64), st.integers(2**53 - 2, 2**53 + 2), st.floats(), st.none())


@given(
    raws=st.lists(NUMBERS) | st.lists(st.sampled_from([1, 1.0, True, "1", " 999", 999, "NA", None, [1]])),
    kind=st.sampled_from(["numeric", "categorical", "date"]),
    options=st.sampled_from([{}, {"missing_values": ("NA", "999")}, {"zero_one": True}, {"as_shares": True}]),
)
@example(raws=[-0.0, 2.0, 2**53 + 1, 0.5, None], kind="numeric", options={})
@example(raws=[1, True, 1.0], kind="categorical", options={})
def test_a_column_is_read_as_each_of_its_values_is(raws, kind, options):
    def outcome(read):
        try:
            return repr(read())
        except ValueError as error:
            return str(error)

    reading = Reading(type=kind, **options)
    assert outcome(lambda: reading.read_all(raws)) == outcome(lambda: list(map(reading.read, raws)))


@pytest.mark.parametrize(("route", "count"), [("predict", 100), ("predict", 12), ("explain", 12)])
def test_each_field_alone_is_as_in_the_whole_answer(api, model, route, count):
    body = {"model": model, "rows": applications(count), "record": False}
    whole = ok(api.post(f"/{route}/batch", json=body))["results"]
    for include in [[], *([field] for field in whole[0])]:
        sent = {"decision_id", "model", "version", *include}
        expected = [{field: value for field, value in each.items() if field in sent} for each in whole]
        assert ok(api.post(f"/{route}/batch", json=body | {"include": include}))["results"] == expected
    assert route == "predict" or any(each["counterfactuals"] and each["adverse_factors"] for each in whole)


def test_what_was_left_out_is_in_the_stored_decision_and_in_a_retry(api, model):
    body = {"model": model, "features": applications(1)[0]["features"]}
    key = {"Idempotency-Key": f"brief {model}"}
    brief = ok(api.post("/explain", json=body | {"include": ["action", "score"]}, headers=key))
    assert list(brief) == ["decision_id", "model", "version", "score", "action"]
    whole = ok(api.post("/explain", json=body, headers=key))
    assert whole == ok(api.post("/explain", json=body | {"record": False})) | brief
    assert whole.items() <= ok(api.get(f"/decisions/{brief['decision_id']}")).items()
    for name, words in (("actions", "Did you mean 'action'"), ("reasons", "Ask /explain")):
        assert (
            refused(api.post("/predict", json=body | {"include": ["score", name]}), 422, words)["field"] == "include[1]"
        )
