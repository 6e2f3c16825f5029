"""A model decides alike whichever program saved its training file, the file that it scores, or a request."""

import csv
import io
import json

import openpyxl
import pytest
import xlwt

from tests.client import finish, ok, refused, train, upload
from tests.service.datasets.saved_forms import parquet, text

pytestmark = pytest.mark.slow

RATES = [round(3 + 0.5 * step, 1) for step in range(44)]
STATUS = ["bad" if 7 < rate <= 14.5 or rate > 20 else "good" for rate in RATES]
SHARES = [["rate", "status"], *([rate / 100, status] for rate, status in zip(RATES, STATUS, strict=True))]
EXACTLY = {"params": {}, "test_fraction": 0}


def xlsx_of_percentages(format="0.0%"):
    book = openpyxl.Workbook()
    for line, (rate, status) in enumerate(SHARES, 3):
        book.active.cell(line, 2, rate).number_format = format
        book.active.cell(line, 3, status)
    book.save(file := io.BytesIO())
    return file.getvalue()


def xls_of_percentages():
    book, percent = xlwt.Workbook(), xlwt.easyxf(num_format_str="0.00%")
    sheet = book.add_sheet("Data")
    for line, (rate, status) in enumerate(SHARES, 1):
        sheet.write(line, 1, rate, percent)
        sheet.write(line, 2, status)
    book.save(file := io.BytesIO())
    return file.getvalue()


def scored(api, version, dataset, column="prediction", **options):
    result = finish(api, "/scorings", {"model": version["model"], "dataset": dataset["id"], **options})
    return [row[column] for row in csv.DictReader(io.StringIO(api.get(result["download"]).text))]


def decided(api, version, **features):
    answer = ok(api.post("/predict", json={"model": version["model"], "features": features, "record": False}))
    assert not answer["needs_review"]
    return answer["prediction"]


def failure(api, version, dataset):
    body = {"model": version["model"], "dataset": dataset["id"]}
    return ok(api.post("/scorings", json=body, params={"wait": 300}))["error"]["code"]


@pytest.fixture(scope="module")
def files(api):
    written = text([["rate", "status"], *([f"{rate}%", status] for rate, status in zip(RATES, STATUS, strict=True))])
    contents = {"csv": written, "xlsx": xlsx_of_percentages(), "xls": xls_of_percentages()}
    return {kind: upload(api, content) for kind, content in contents.items()}


@pytest.mark.parametrize("trained_on", ["csv", "xlsx"])
def test_percentages_decide_alike_as_text_and_as_formatted_cells(api, files, trained_on):
    version = train(api, files[trained_on], "status", **EXACTLY)
    for dataset in files.values():
        assert scored(api, version, dataset) == STATUS
    assert [decided(api, version, rate=rate) for rate in ("7%", "13.5%")] == ["good", "bad"]


def test_plain_numbers_on_the_other_scale_are_refused(api, files):
    shares = upload(api, text(SHARES))
    whole = upload(api, text([["rate", "status"], *zip(RATES, STATUS, strict=True)]))
    as_written, as_shares, plain = (
        train(api, dataset, "status", **EXACTLY) for dataset in (files["csv"], files["xlsx"], whole)
    )
    assert scored(api, as_written, whole) == scored(api, as_shares, shares) == STATUS
    for version, dataset in ((as_written, shares), (as_shares, whole), (plain, files["xlsx"])):
        assert failure(api, version, dataset) == "ambiguous_percent"


def test_a_percent_sign_that_is_only_shown_scales_nothing(api):
    assert upload(api, xlsx_of_percentages('0.00"%"'))["columns"][0]["unit"] is None


@pytest.mark.parametrize("no_and_yes", [("False", "True"), (0, 1)])
def test_false_and_0_are_one_value_whichever_training_saw(api, no_and_yes):
    def table(no, yes):
        return upload(api, text([["owner", "status"], [no, "bad"], [yes, "good"], [no, "bad"], [yes, "good"]]))

    version = train(api, table(*no_and_yes), "status", **EXACTLY)
    assert [decided(api, version, owner=sent) for sent in (0, False, "0", 1, True, "TRUE")] == ["bad"] * 3 + [
        "good"
    ] * 3
    assert scored(api, version, table(0, 1)) == scored(api, version, table("FALSE", "TRUE")) == ["bad", "good"] * 2


def test_a_code_whose_zeros_a_spreadsheet_dropped_is_the_same_code(api):
    version = train(api, upload(api, "zip,status\n" + "02134,bad\n10001,good\n" * 3), "status", **EXACTLY)
    assert scored(api, version, upload(api, "zip\n2134\n10001\n"), "needs_review") == ["false"] * 2
    assert decided(api, version, zip=2134) == "bad"


def test_long_ids_keep_every_digit_or_are_refused(api, files):
    version, ids = train(api, files["csv"], "status", **EXACTLY), [10**20 + 1, 10**20 + 2]
    decimals = f"SELECT unnest({ids})::DECIMAL(38, 0) AS id, '5%' AS rate"
    for content in (parquet(decimals), json.dumps([{"id": id, "rate": "5%"} for id in ids])):
        found = scored(api, version, upload(api, content), "applicant_id", applicant_id_column="id", record=True)
        assert found == list(map(str, ids))
    assert len(ok(api.get("/decisions", params={"applicant_id": ids[0], "model": version["model"]}))["items"]) == 2
    rounded = upload(api, parquet(f"SELECT id::DOUBLE AS id, rate FROM ({decimals})"))
    body = {"model": version["model"], "dataset": rounded["id"], "applicant_id_column": "id"}
    refused(api.post("/scorings", json=body), 422, "last digits")
