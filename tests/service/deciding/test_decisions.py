import csv
import io
import json
from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.client import new_name, ok, refused, train, upload
from tests.service.ledger.steps import application, batch, decide, ids, logged
from whytree.core.schema.reading import Reading
from whytree.service.answers.schemas import Decision, Explanation
from whytree.service.demo import synthetic_loans
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.registry.features import quick_reader


@pytest.fixture
def model(api, install):
    return install(api)


def holds(step, text):
    """Whether a step is true of a cell of the CSV file."""
    if text == "":
        return step["operator"] == "is_missing" and step["value"] is None
    if step["operator"] == "in":
        return text in step["operand"] and step["value"] == text
    number = float(text)
    tests = {"<=": lambda: number <= step["operand"], ">": lambda: number > step["operand"], "is_present": lambda: True}
    return step["value"] == number and tests[step["operator"]]()


def test_every_step_is_true_of_its_applicant_and_the_path_follows_the_tree(api, model):
    rows = list(csv.DictReader(io.StringIO(synthetic_loans(300, seed=9).decode())))
    answer = ok(api.post("/predict/batch", json={"model": model, "rows": [{"features": row} for row in rows]}))
    nodes = ok(api.get(f"/models/{model}/versions/1/tree"))["nodes"]
    assert len({result["leaf"] for result in answer["results"]}) > 10
    for row, result in zip(rows, answer["results"], strict=True):
        assert all(holds(step, row[step["feature"]]) for step in result["path"])
        visited = [*(step["node"] for step in result["path"]), result["leaf"]]
        for node, following in pairwise(visited):
            assert following in [child["node"] for child in nodes[node]["children"]]
        assert result["prediction"] == nodes[result["leaf"]]["prediction"]
        assert result["favorable"] == (result["prediction"] == "repaid")


@pytest.mark.parametrize(("route", "shape"), [("/predict", Decision), ("/explain", Explanation)])
def test_an_answer_has_exactly_the_documented_fields_alone_or_in_a_batch(api, model, route, shape):
    alone = decide(api, model, "A-17", route, record=False)
    assert shape.model_validate(alone).model_dump(mode="json") == alone
    rows = [{"features": EXAMPLE_FEATURES | {"home": "tent"}}, {"applicant_id": "A-17", "features": EXAMPLE_FEATURES}]
    together = ok(api.post(f"{route}/batch", json={"model": model, "record": False, "rows": rows}))
    assert (together["model"], together["version"], together["results"][1]) == (model, 1, alone)


def test_the_spelling_and_order_of_values_change_nothing(api, model):
    expected = decide(api, model, record=False)
    respelled = {"late_payments": 2.0, "credit_score": " 585 ", "income": "31000", "years_employed": "", "home": "Rent"}
    features = dict(reversed((EXAMPLE_FEATURES | respelled).items()))
    body = b"\xef\xbb\xbf" + json.dumps({"features": features, "model": f"{model}@1", "record": False}).encode()
    assert ok(api.post("/predict", content=body)) == expected


def test_a_what_if_is_not_recorded(api, model):
    assert decide(api, model, "A-1", record=False)["decision_id"] is None
    assert logged(api, model=model) == []


def test_an_absent_feature_is_named_with_the_near_spelling_that_was_sent(api, model):
    body = application(model, incom=1)
    del body["features"]["income"], body["features"]["home"]
    problem = refused(api.post("/predict", json=body), 422, "'income' (you sent 'incom')", "'home'")
    assert (problem["code"], problem["field"]) == ("missing_feature", "features.income")


def test_only_a_name_outside_the_training_data_is_warned_of(api, model):
    answer = decide(api, model, sex="female", status=None, Age=40)
    assert [(each["code"], each["column"]) for each in answer["warnings"]] == [("unknown_feature", "Age")]
    assert "'age'" in answer["warnings"][0]["message"] and not answer["needs_review"]
    assert len(decide(api, model, **{f"extra{n}": n for n in range(500)})["warnings"]) == 21


def test_a_number_is_an_applicants_id_and_an_extra_field_may_hold_anything(api, model):
    extra = {"broker": {"id": 7, "tags": ["a", None]}, "card": 10**20 + 1}
    answer = decide(api, model, 1017, **extra)
    assert answer["applicant_id"] == "1017" and [each["code"] for each in answer["warnings"]] == ["unknown_feature"] * 2
    (found,) = logged(api, model=model, applicant_id="1017")
    assert found["features"] == EXAMPLE_FEATURES | extra | {"card": "100000000000000000001"}
    assert decide(api, model, 10**30 + 1, record=False)["applicant_id"] == str(10**30 + 1)
    for wrong in (application(model, True), application(model, 1.5), application(model, broker={"a": "x" * 10_000})):
        refused(api.post("/predict", json=wrong), 422)


def test_an_unseen_category_is_flagged_and_leaves_other_rows_alone(api, model):
    body = batch(model, "a", "b")
    body["rows"][0]["features"]["occupation"] = "astronaut"
    odd, usual = ok(api.post("/predict/batch", json=body))["results"]
    assert odd["needs_review"] and "unseen" in [step["operator"] for step in odd["path"]] and odd["warnings"]
    assert not usual["needs_review"] and not usual["warnings"]


def test_every_feature_null_gets_an_answer(api, model):
    answer = decide(api, model, route="/explain", **dict.fromkeys(EXAMPLE_FEATURES))
    assert answer["needs_review"] and {step["operator"] for step in answer["path"]} == {"is_missing"}


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("income", '"plenty"'),
        ("income", "true"),
        ("income", "NaN"),
        ("income", "1e999"),
        ("income", "1" + "0" * 400),
        ("income", "[1]"),
        ("home", '{"a": 1}'),
        ("home", r'"a\u0000b"'),
        ("home", '"' + "x" * 10_001 + '"'),
        ("age", '"old"'),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_value_is_refused_by_name_and_its_batch_records_nothing(api, model, field, text):
    body = json.dumps(application(model, **{field: "?!"})).replace('"?!"', text)
    assert refused(api.post("/predict", content=body), 422, field)["field"] == f"features.{field}"
    several = batch(model, "a", "b", "c")
    several["rows"][2]["features"][field] = "?!"
    problem = refused(api.post("/predict/batch", content=json.dumps(several).replace('"?!"', text)), 422, "rows[2]")
    assert problem["field"] == f"rows[2].features.{field}"
    assert logged(api, model=model) == []


@pytest.mark.parametrize(
    ("change", "status", "word"),
    [
        ({"model": "nothing"}, 404, "nothing"),
        ({"model": "a@b@c"}, 422, "loans@3"),
        ({"recrod": False}, 422, "record"),
        ({"record": "no"}, 422, "record"),
        ({"applicant_id": ""}, 422, "applicant_id"),
        ({"applicant_id": "x" * 257}, 422, "256"),
        ({"applicant_id": "a\0"}, 422, "NUL"),
        ({"applicant_id": "\ud800"}, 422, "surrogate"),
        ({"features": {"a\0": 1}}, 422, "NUL"),
        ({"features": [1]}, 422, "features"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(api, model, change, status, word):
    refused(api.post("/predict", content=json.dumps(application(model) | change)), status, word)


def test_a_batch_may_be_neither_empty_nor_past_the_limit(api, model):
    refused(api.post("/predict/batch", json=batch(model)), 422, "rows")
    for rows in (10_001, 200_000):
        refused(api.post("/predict/batch", json={"model": model, "rows": [{"features": {}}] * rows}), 413, "10,000")


def test_a_large_batch_is_recorded_in_order(each_api, install):
    model = install(each_api)
    results = ok(each_api.post("/predict/batch", json=batch(model, *map(str, range(2100)))))["results"]
    assert [result["applicant_id"] for result in results] == list(map(str, range(2100)))
    assert ids(logged(each_api, model=model)) == ids(results)[::-1]
    assert len(each_api.get("/decisions", params={"model": model, "format": "csv"}).text.splitlines()) == 2101


def test_labels_keep_their_type_in_decisions_and_outcomes(api):
    data = upload(api, b"x,rate,bad\n" + b"1,13.5%,0\n2,20%,1\n" * 10)
    numbers, amounts = new_name(), new_name()
    train(api, data, "bad", numbers, features=["rate"], params={}, test_fraction=0)
    train(api, data, "rate", amounts, features=["x"], task="regression", params={}, test_fraction=0)
    label = ok(api.post("/predict", json={"model": numbers, "features": {"rate": "19.5%"}}))
    assert (label["prediction"], label["probabilities"], label["favorable"]) == (1, {"0": 0, "1": 1}, None)
    assert type(label["prediction"]) is int
    amount = ok(api.post("/explain", json={"model": amounts, "features": {"x": 1}}))
    assert (amount["prediction"], amount["probabilities"]) == (13.5, None)

    reported = [
        {"decision_id": id, "outcome": value} for id, value in zip(ids([label, amount]), ["0", "15%"], strict=True)
    ]
    ok(api.post("/outcomes", json={"rows": reported}))
    assert [ok(api.get(f"/decisions/{id}"))["outcome"] for id in ids([label, amount])] == [0, 15]


@given(
    raw=st.one_of(
        st.none(), st.booleans(), st.integers(), st.integers(2**53 - 2, 2**53 + 2), st.floats(), st.just(999)
    ),
    kind=st.sampled_from(["numeric", "categorical", "date"]),
    markers=st.sampled_from([(), ("NA",), ("999",)]),
)
@example(raw=-0.0, kind="numeric", markers=())
@example(raw=float("inf"), kind="numeric", markers=())
@example(raw=2**53 + 1, kind="numeric", markers=())
def test_the_short_cut_for_numbers_reads_as_the_training_file_was_read(raw, kind, markers):
    def outcome(read):
        try:
            return repr(read(raw))
        except ValueError as error:
            return str(error)

    reading = Reading(type=kind, missing_values=markers)
    assert outcome(quick_reader(reading)) == outcome(reading.read)
