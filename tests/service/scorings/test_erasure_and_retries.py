import csv
import io
from concurrent.futures import ThreadPoolExecutor

import duckdb

from tests.client import finish, new_name, ok, refused, train, upload


def book(api, people):
    """A data set in which each person has two loans, so that `borrower` does not look like an ID, and its model."""
    lines = (f"{person},{at},{'ab'[at % 2]}\n" for at, person in enumerate(people * 2))
    dataset = upload(api, "borrower,x,y\n" + "".join(lines), "book.csv")
    model = train(api, dataset, "y", features=["x"], params={}, test_fraction=0)["model"]
    return {"model": model, "dataset": dataset["id"], "applicant_id_column": "borrower"}


def rows_of(api, scoring):
    return list(csv.DictReader(io.StringIO(api.get(scoring["download"]).text)))


def test_erasure_reaches_scorings_and_names_the_data_sets(each_api, tmp_path):
    first, second, third = people = [new_name() for _ in range(3)]
    body = book(each_api, people)
    unscored = upload(each_api, f"customer_id,x\n{first},1\nother,2\n", "other.csv")
    upload(each_api, f"customer_id,x\n{third},1\n")
    scorings = [finish(each_api, "/scorings", body | {"record": record}) for record in (True, False)]
    finish(each_api, "/scorings", body | {"applicant_id_column": None})
    before = [rows_of(each_api, scoring) for scoring in scorings]

    def erase(person):
        return ok(each_api.post("/decisions/erase", json={"applicant_id": person}))

    with ThreadPoolExecutor() as pool:
        answer, _ = pool.map(erase, [first, second])
    holding = [{"id": body["dataset"], "name": "book.csv"}, {"id": unscored["id"], "name": "other.csv"}]
    assert answer == {
        "erased": 2,
        "outcomes": 0,
        "reviews": 0,
        "scorings": [each["scoring"] for each in scorings],
        "datasets": holding,
    }
    for scoring, rows in zip(scorings, before, strict=True):
        assert rows_of(each_api, scoring) == [row for row in rows if row["applicant_id"] == third]
        (path := tmp_path / "rows.parquet").write_bytes(each_api.get(f"{scoring['download']}?format=parquet").content)
        assert duckdb.sql(f"SELECT applicant_id FROM '{path}'").fetchall() == [(third,)] * 2
    assert erase(first) == {"erased": 0, "outcomes": 0, "reviews": 0, "scorings": [], "datasets": holding}
    erase(third)
    assert each_api.get(scorings[0]["download"]).text.startswith("row,") and rows_of(each_api, scorings[0]) == []


def test_a_retried_scoring_is_one_job_and_records_once(each_api):
    body, key = book(each_api, ["A", "B"]) | {"record": True}, {"Idempotency-Key": new_name()}

    def send(body):
        return each_api.post("/scorings", json=body, headers=key, params={"wait": 300})

    with ThreadPoolExecutor() as pool:
        jobs = [ok(answer) for answer in [*pool.map(send, [body] * 3), send(body)]]
    assert {(job["id"], job["status"]) for job in jobs} == {(jobs[0]["id"], "succeeded")}
    assert len(ok(each_api.get("/decisions", params={"model": body["model"]}))["items"]) == 4
    refused(send(body | {"record": False}), 422, "Idempotency-Key")
    refused(each_api.post("/predict", json={"model": body["model"], "features": {"x": 1}}, headers=key), 422, "Key")
