"""A scoring's rows are checked against /predict and /explain, given the same cells."""

import csv
import io

import duckdb
import pytest

from tests.client import cut_like, finish, ok, refused, train, upload
from tests.service.datasets.saved_forms import LOANS, NAMES, RECORDS, TABLE, UNTIDY, spelled, text
from whytree.service.kit.http.spreadsheet import csv_text, safe_text_sql

pytestmark = pytest.mark.slow

WITH_IDS = [["id", *NAMES], *([f"{number:05}", *row] for number, row in enumerate(LOANS))]


def model_of(api, rows=TABLE, target="status", **options):
    return train(api, upload(api, text(rows)), target, **{"params": {"max_depth": 6}} | options)["model"]


def score(api, model, rows, **options):
    result = finish(api, "/scorings", {"model": model, "dataset": upload(api, text(rows))["id"], **options})
    return result, list(csv.DictReader(io.StringIO(api.get(result["download"]).text)))


def predict(api, model, records):
    body = {"model": model, "record": False, "rows": [{"features": record} for record in records]}
    return ok(api.post("/predict/batch", json=body))["results"]


def failure(api, model, rows, **options):
    body = {"model": model, "dataset": upload(api, text(rows))["id"], **options}
    job = ok(api.post("/scorings", json=body, params={"wait": 300}))
    assert job["status"] == "failed", job
    return str(job["error"])


def test_both_downloads_agree_with_predict_and_nothing_is_recorded(each_api, tmp_path):
    model = model_of(each_api, favorable="repaid")
    result, written = score(each_api, model, WITH_IDS, applicant_id_column="id")
    (path := tmp_path / "scored.parquet").write_bytes(each_api.get(f"{result['download']}?format=parquet").content)
    stored = duckdb.execute(f"FROM '{path}'").df().to_dict("records")
    for number, (line, row, answer) in enumerate(zip(written, stored, predict(each_api, model, RECORDS), strict=True)):
        assert row == {
            "row": number + 1,
            "applicant_id": f"{number:05}",
            **{key: answer[key] for key in ("prediction", "favorable", "needs_review", "leaf", "action")},
            **{f"probability_{label}": share for label, share in answer["probabilities"].items()},
            "rule": line["rule"],
        }
        assert all(step["feature"] in row["rule"] for step in answer["path"])
        assert line == {key: str(value).lower() if type(value) is bool else str(value) for key, value in row.items()}
    assert ok(each_api.get("/decisions", params={"model": model}))["items"] == []
    assert ok(each_api.get("/scorings"))["items"][0] == ok(each_api.get(f"/scorings/{result['scoring']}"))
    assert each_api.delete(f"/scorings/{result['scoring']}").status_code == 204
    refused(each_api.get(result["download"]), 404)


def test_a_recorded_scoring_is_in_the_log(each_api):
    model = model_of(each_api)
    _, written = score(each_api, model, WITH_IDS, applicant_id_column="id", record=True)
    logged = ok(each_api.get("/decisions", params={"model": model, "limit": 1000}))["items"]
    keys = ("decision_id", "applicant_id", "prediction")
    assert len(logged) == len(LOANS)
    assert {tuple(map(row.get, keys)) for row in written} == {tuple(map(row.get, keys)) for row in logged}


def test_a_recorded_scoring_stores_what_a_request_would_and_checks_every_row_first(api):
    model, many = model_of(api), [WITH_IDS[0], *WITH_IDS[1:] * (1 + 1100 // len(LOANS))]
    unstorable = [*many, ["x" * 257, *many[1][1:]]]
    body = {"model": model, "dataset": upload(api, text(unstorable))["id"], "applicant_id_column": "id", "record": True}
    assert f"Row {len(many):,} cannot" in ok(api.post("/scorings?wait=60", json=body))["error"]["detail"]
    assert ok(api.get("/decisions", params={"model": model}))["items"] == []
    _, written = score(api, model, many, applicant_id_column="id", record=True)
    assert len({row["decision_id"] for row in written}) == len(many) - 1
    for at in (0, 499, 500, len(written) - 1):
        stored = ok(api.get(f"/decisions/{written[at]['decision_id']}"))
        (asked,) = predict(api, model, [RECORDS[at % len(LOANS)]])
        assert stored["applicant_id"] == many[1 + at][0] and cut_like(stored["path"], asked["path"]) == asked["path"]


@pytest.mark.parametrize("criterion", ["squared_error", "r2"])
def test_regression(api, criterion):
    model = model_of(api, target="rate", params={"max_depth": 2, "criterion": criterion})
    expected = [answer["prediction"] for answer in predict(api, model, RECORDS)]
    assert [float(row["prediction"]) for row in score(api, model, TABLE)[1]] == pytest.approx(expected)


@pytest.mark.parametrize(
    "form", ["dressed numbers", "decimal commas", "missing as ?", "dates as %d/%m/%Y", "case and padding"]
)
def test_values_are_read_as_the_training_file_was(api, form):
    model = model_of(api, UNTIDY[form])
    leaves = [answer["leaf"] for answer in predict(api, model, RECORDS)]
    as_written = [dict(zip(NAMES, row, strict=True)) for row in UNTIDY[form][1:]]
    as_written = [{name: None if cell is None else str(cell) for name, cell in row.items()} for row in as_written]
    assert [answer["leaf"] for answer in predict(api, model, as_written)] == leaves
    for rows in (UNTIDY[form], TABLE):
        assert [int(row["leaf"]) for row in score(api, model, rows)[1]] == leaves


def test_the_model_settles_a_type_and_a_marker_that_the_new_file_does_not_show(api):
    rows = [
        ["code", "days", "y"],
        *[["1", 5, "a"], ["X", 5, "b"], ["1", 999, "c"], ["1", 2000, "a"], ["Y", 5, "b"]] * 9,
    ]
    model = train(api, upload(api, text(rows), missing_in="days=999"), "y", params={})["model"]
    result, written = score(api, model, [["Code", "days"], [1, 5], [1, 999], [7, 5]])
    assert [row["prediction"] for row in written[:2]] == ["a", "c"]
    assert [row["needs_review"] for row in written] == ["false", "false", "true"]
    assert {warning["code"] for warning in result["warnings"]} == {"unseen_category", "needs_review"}


def test_a_wide_table_is_read_column_for_column(api):
    names = [f"c{position}" for position in range(160)]
    rows = [[*(f"v{(row + k) % 2}" if k % 3 else row % 2 + k for k in range(160)), row % 5 > 2] for row in range(50)]
    for number, row in enumerate(rows):
        row[156] = number % 5
    model = model_of(api, [[*names, "y"], *rows], "y", features=["c1", "c60", "c155", "c156"])
    written = score(api, model, [names, *(row[:-1] for row in rows)])[1]
    assert [row["prediction"] for row in written] == [str(row[-1]).lower() for row in rows]


def test_what_cannot_be_scored_is_refused(api):
    model = model_of(api)
    body = {"model": model, "dataset": upload(api, text(TABLE))["id"]}
    refused(api.post("/scorings", json=body | {"record": True}), 422, "applicant_id_column")
    refused(api.post("/scorings", json=body | {"record": True, "applicant_id_column": "income"}), 422, "no value")
    refused(api.post("/scorings", json=body | {"applicant_id_column": "id"}), 422, "'id'")
    refused(api.post("/scorings", json=body | {"model": "absent"}), 404, "absent")
    lacking = upload(api, text([row[1:] for row in TABLE]))["id"]
    refused(api.post("/scorings", json=body | {"dataset": lacking}), 422, "'income'")
    assert "Row 1 " in failure(api, model, spelled(rate=lambda _: "high"))
    assert "'rate'" in failure(api, model, spelled(rate="{}%".format))


def test_formulas_stay_text_in_csv(api):
    rows = [["id", "=a", "y"], *([f"@{number}", number, "=1+1" if number < 9 else "-x"] for number in range(20))]
    _, written = score(api, model_of(api, rows, "y"), rows, applicant_id_column="id")
    assert {row["prediction"] for row in written} == {"'=1+1", "'-x"}
    assert all(row["applicant_id"].startswith("'@") and row["rule"].startswith("'=a") for row in written)


@pytest.mark.parametrize(
    ("cell", "runs"),
    [*((cell, True) for cell in ("=A1", "+A1", "-1+A1", "@SUM(A1)", " =A1", "\tx")), ("-1.5", False), ("a=b", False)],
)
def test_python_and_sql_guard_the_same_cells(cell, runs):
    safe = "'" * runs + cell
    assert csv_text([[cell]]) == f"{safe}\r\n"
    assert duckdb.execute(f"SELECT {safe_text_sql('$1')}", [cell]).fetchall() == [(safe,)]
