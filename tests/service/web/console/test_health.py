"""The evaluate form leads to later rows, and only those speak to a model's health."""

import csv
import io

import pytest

from tests.client import finish, ok, refused, train, upload
from tests.service.web.console.pages import Page, form_in, send, table


def loans(rows, good_above, target="repaid_in_full", **more):
    """Applicants whose `standing` is above `good_above` nearly always repay, and the others seldom do."""
    return table(
        rows,
        standing=lambda _, row: row % 10,
        **{target: lambda generator, row: "ny"[generator.random() < (0.95 if row % 10 > good_above else 0.2)]},
        **more,
    )


def month(_, row):
    return f"2025-{1 + row % 7:02d}-15"


@pytest.fixture
def model(sqlite_server):
    dataset = upload(sqlite_server.client, loans(1000, good_above=3))
    return train(sqlite_server.client, dataset, "repaid_in_full", favorable="y", params={"max_depth": 1})["model"]


def evaluated(sqlite_server, client, model, typed):
    """The evaluation that the form starts, with its defaults and whatever is typed."""
    started = send(client, client.get(f"/console/models/{model}/versions/1/evaluate"), typed)
    assert started.status_code == 303, Page(started, 422).text
    job = ok(sqlite_server.client.get(started.headers["location"].removeprefix("/console"), params={"wait": 300}))
    return ok(sqlite_server.client.get(f"/evaluations/{job['result']['evaluation']}"))


def test_a_concern_from_later_rows_is_shown_and_the_versions_own_rows_do_not_clear_it(sqlite_server, visitor, model):
    client, own = visitor(sqlite_server), f"/console/models/{model}"
    assert "never evaluated" in Page(client.get(own)).text
    assert form_in(client.get(f"{own}/versions/1/evaluate"), "dataset")[2]["dataset"] != "test"

    later = upload(sqlite_server.client, loans(1400, good_above=7, target="result", opened=month))
    found = evaluated(sqlite_server, client, model, {"outcome_column": "result"})
    assert (
        found["population"]["dataset"] == later["id"] and found["outcome_count"] == 1400 and len(found["periods"]) == 7
    )
    assert (
        evaluated(sqlite_server, client, model, {"by.every": "", "by.column": "opened", "outcome_column": "result"})[
            "by"
        ]
        is None
    )

    finish(sqlite_server.client, "/evaluations", {"model": model})
    concern = next(each["title"] for each in found["findings"] if each["level"] == "concern")
    assert concern in Page(client.get(own)).text
    assert f"{model} has " in Page(client.get("/")).text


def test_recorded_decisions_come_first_with_the_dates_that_they_were_sent(sqlite_server, visitor, model):
    api, client = sqlite_server.client, visitor(sqlite_server)
    rows = [{"features": row} for row in csv.DictReader(io.StringIO(loans(140, 3, opened=month).decode()))]
    ok(api.post("/predict/batch", json={"model": model, "rows": rows}))
    undated = [{"features": {"standing": row % 10}} for row in range(110)]
    ok(api.post("/predict/batch", json={"model": model, "rows": undated}))
    assert {"value": "opened"} in Page(client.get(f"/console/models/{model}/versions/1/evaluate")).all("option")
    found = evaluated(sqlite_server, client, model, {"by.column": "opened"})
    assert found["population"]["kind"] == "decisions" and len(found["periods"]) == 7
    assert any(each["code"] == "undated_rows" and "110" in each["message"] for each in found["warnings"])
    misspelt = {"model": model, "decisions": {}, "by": {"every": "month", "column": "opend"}}
    refused(api.post("/evaluations", json=misspelt), 422, "not sent a date")
    text = Page(client.get(f"/console/models/{model}")).text
    assert "too few outcomes" in text and found["warnings"][0]["message"] in text
