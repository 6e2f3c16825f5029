"""The log as Parquet."""

import csv
import io
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from tests.client import ok, train, upload
from tests.service.ledger.steps import GOOD, REFERRED, apply, batch, logged, report, review
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.ledger.reading import parquet
from whytree.service.ledger.schemas import DecisionFilter

TIMES = ("decided_at", "reviewed_at")


def read(content, folder):
    """The file's types by column, and its rows."""
    (path := folder / "log.parquet").write_bytes(content)
    with duckdb.connect() as engine:
        table = engine.read_parquet(str(path))
        types = dict(zip(table.columns, map(str, table.types), strict=True))
        times = ", ".join(f"epoch_us({name}) AS {name}" for name in TIMES)
        rows = [dict(zip(types, row, strict=True)) for row in table.select(f"* REPLACE ({times})").fetchall()]
    for row in rows:
        for name in filter(row.get, TIMES):
            row[name] = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=row[name])
    return types, rows


def download(api, folder, **search):
    response = api.get("/decisions", params={"format": "parquet", **search}).raise_for_status()
    assert response.headers["content-type"] == "application/vnd.apache.parquet"
    return read(response.content, folder)


def says_the_same(value, cell):
    if isinstance(value, datetime):
        return value == datetime.fromisoformat(cell)
    if isinstance(value, dict):
        return value == json.loads(cell or "{}")
    if isinstance(value, list):
        return cell in ("; ".join(value), " ".join(value))
    return cell == ("" if value is None else value if isinstance(value, str) else json.dumps(value))


@pytest.fixture
def model(api, install):
    model = install(api)
    ok(api.post("/predict/batch", json=batch(model, "Å-1", "007", None, "A-4", "A-5")))
    approved = apply(api, model, "2026-03-31", **GOOD, note={"nested": [1.0, 2**62, 'a "quote"']})
    report(api, decision_id=approved["decision_id"], outcome="repaid")
    ok(review(api, apply(api, model, "R-2", **REFERRED), False, "We could not verify it"))
    return model


def test_the_file_has_the_facts_of_the_csv_in_typed_columns(api, model, tmp_path):
    types, rows = download(api, tmp_path, model=model)
    text = api.get("/decisions", params={"model": model, "format": "csv"}).content.decode("utf-8-sig")
    lines = list(csv.DictReader(io.StringIO(text)))
    assert list(types) == [*lines[0], "prediction_number", "outcome_number"]
    assert types["decided_at"] == types["reviewed_at"] == "TIMESTAMP WITH TIME ZONE"
    assert [types[name] for name in ("version", "favorable", "features")] == ["INTEGER", "BOOLEAN", "JSON"]
    for row, line, decision in zip(rows, lines, logged(api, model=model), strict=True):
        assert [name for name, cell in line.items() if not says_the_same(row[name], cell)] == []
        assert json.loads(row["features"]) == decision["features"]
        assert row["probabilities"] == decision["probabilities"]
    assert rows[0]["refusal_reasons"][0] == rows[0]["review_reason"] == "We could not verify it"
    assert rows[1]["outcome"] == "repaid"

    assert download(api, tmp_path, model=model, order="oldest", limit=2) == (types, rows[:-3:-1])
    assert download(api, tmp_path, model=model, action="refer", reviewed=True) == (types, rows[:1])
    assert download(api, tmp_path, model=model, reference="none") == (types, [])


def test_a_predicted_amount_and_its_outcome_are_numbers(api, tmp_path):
    table = "size,price\n" + "".join(f"{size},{size * 10.5}\n" for size in range(60))
    model = train(api, upload(api, table.encode()), "price", params={"max_depth": 2})["model"]
    answer = ok(api.post("/predict", json={"model": model, "features": {"size": 7}}))
    report(api, decision_id=answer["decision_id"], outcome=71.25)
    _, (row,) = download(api, tmp_path, model=model)
    assert (row["prediction_number"], row["outcome_number"]) == (answer["prediction"], 71.25)


def test_a_file_of_many_pieces_is_in_order_and_leaves_no_scratch_copy(api, sqlite_server, model, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_A_PIECE", 2)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    ctx = Context(Settings(database_url=sqlite_server.database_url))
    with closing(ctx.db):
        content = parquet.decisions_parquet(ctx, DecisionFilter(model=model), None, None, ANONYMOUS)
    assert list(scratch.iterdir()) == []
    assert read(b"".join(content), tmp_path) == download(api, tmp_path, model=model)
