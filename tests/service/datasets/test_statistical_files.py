"""SAS, Stata and SPSS files. Stata's are written by pandas, which shares no code with the reader."""

import gzip
import io
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.client import ok, refused, train, upload
from tests.service.datasets.test_reading import read
from whytree.service.datasets.formats import statistical
from whytree.service.datasets.formats.detect import stage
from whytree.service.datasets.formats.staging import Intake
from whytree.service.datasets.schemas import UploadOptions
from whytree.service.datasets.storage.engine import open_engine
from whytree.service.kit.settings import Settings

LOANS = pd.DataFrame(
    {
        "inc": [31000.5, np.nan, 44000.0],
        "town": ["Zürich", "", 'a "b",\nc'],
        "opened": [date(2024, 1, 31), None, date(1955, 3, 1)],
    }
)
VALUES = {
    "inc": [31000.5, None, 44000],
    "town": ["Zürich", None, 'a "b", c'],
    "opened": ["2024-01-31", None, "1955-03-01"],
}
WRITERS = ["sas7bdat", "xport", "sav", "dta"]


@pytest.fixture
def written(tmp_path):
    def write(kind, frame=LOANS, **options):
        getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "file", **options)
        return (tmp_path / "file").read_bytes()

    return write


def by_pandas(frame, **options):
    file = io.BytesIO()
    frame.to_stata(file, write_index=False, **options)
    return file.getvalue()


def warnings_of(dataset):
    return {(warning["code"], warning["column"]): warning["message"] for warning in dataset["warnings"]}


@pytest.mark.parametrize("kind", WRITERS)
def test_numbers_text_and_dates_carry_over(api, written, kind):
    assert read(api, written(kind)) == VALUES


@pytest.mark.parametrize("version", [114, 118])
def test_statas_dates_labels_and_floats_carry_over(api, version):
    moment = datetime(2024, 7, 1, 9, 30)
    units = {"day": "td", "time": "tc", "week": "tw", "month": "tm", "quarter": "tq", "half": "th", "year": "ty"}
    frame = pd.DataFrame({name: [moment] * 2 for name in units})
    frame["rate"] = np.float32([17.3, 0.1])
    frame["home"] = pd.Categorical(["rent", "own"])
    found = read(api, gzip.compress(by_pandas(frame, convert_dates=units, version=version)))
    assert [found[name][0] for name in units] == ["2024-07-01", moment.isoformat(), *["2024-07-01"] * 4, "2024-01-01"]
    assert (found["rate"], found["home"]) == ([17.3, 0.1], ["rent", "own"])


def test_sas_dates_are_told_by_their_formats(api, written):
    formats = {"a": "MONYY7.", "b": "YYMMN6.", "c": "DATETIME20.", "d": "DOLLAR8.", "e": "E8601DA10."}
    found = read(api, written("xport", pd.DataFrame({name: [366.0] for name in formats}), variable_format=formats))
    assert [found[name][0] for name in formats] == [
        "1961-01-01",
        "1961-01-01",
        "1960-01-01T00:06:06",
        366,
        "1961-01-01",
    ]


def test_value_labels_are_categories_only_where_they_name_most_values(api, written):
    frame = pd.DataFrame({"grade": [1.0, 2, 3, 4, 1], "months": [3.0, 999, 8, 20, 5]})
    labels = {"grade": {1: "it's low", 2: "high", 3: "high"}, "months": {999: "never"}}
    content = written("sav", frame, variable_value_labels=labels)
    assert read(api, content) == {
        "grade": ["it's low", "high (2)", "high (3)", "4", "it's low"],
        "months": [3, 999, 8, 20, 5],
    }
    dataset = upload(api, content, numeric="grade")
    assert dataset["columns"][0]["type"] == "numeric"
    assert "999 'never'" in warnings_of(dataset)["value_labels", "months"]


def test_declared_missing_values_are_missing(api, written):
    frame = pd.DataFrame({"late": [1.0, 99, -3, 2], "town": ["Bern", "XX", "Chur", "XX"]})
    content = written("sav", frame, missing_ranges={"late": [99, {"lo": -9, "hi": -1}], "town": ["XX"]})
    assert read(api, content) == {"late": [1, None, None, 2], "town": ["Bern", None, "Chur", None]}
    assert read(api, content, keep_values="99")["late"] == [1, 99, None, 2]
    special = written(
        "dta",
        pd.DataFrame({"late": [1.0, "a", 2.0]}),
        missing_user_values={"late": ["a"]},
        variable_value_labels={"late": {"a": "refused"}},
    )
    dataset = upload(api, special)
    assert (dataset["columns"][0]["type"], dataset["columns"][0]["missing"]) == ("numeric", 1)
    assert ".a 'refused' (1)" in warnings_of(dataset)["missing_markers", "late"]


def test_a_variables_label_and_missing_code_reach_a_decision(api, written):
    income = np.arange(100.0)
    frame = pd.DataFrame({"inc": income, "n": income % 2, "y": 1.0 + (income > 50)})
    content = written(
        "sav",
        frame,
        column_labels={"inc": "Annual income", "n": "Loans held", "y": "Outcome"},
        variable_value_labels={"y": {1: "bad", 2: "good"}},
        missing_ranges={"inc": [-9]},
    )
    options = {"favorable": "good", "params": {"max_depth": 1}, "feature_info": {"n": {"label": "other loans"}}}
    version = train(api, upload(api, content), "y", **options)
    assert {name: info["label"] for name, info in version["feature_info"].items()} == {
        "inc": "Annual income",
        "n": "other loans",
    }
    asked = ({"model": version["model"] + "@1", "features": {"inc": each, "n": 0}} for each in (20, -9))
    low, declared_missing = (ok(api.post("/explain", json=body)) for body in asked)
    assert low["adverse_factors"][0]["text"] == "Annual income is too low (20)"
    assert declared_missing["path"][0]["value"] is None


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("rows", [6, 7])
def test_a_file_that_is_read_in_blocks_keeps_every_row_once(written, tmp_path, monkeypatch, kind, rows):
    monkeypatch.setattr(statistical, "_CELLS_A_READ", 3)
    written(kind, pd.DataFrame({"n": np.arange(1.0, rows + 1)}))
    with open_engine(Settings(), tmp_path) as engine:
        cells = stage(Intake(engine, UploadOptions(), Settings()), tmp_path / "file").cells
        assert cells.numbers(0).tolist() == list(range(1, rows + 1))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_that_is_cut_short_is_refused(api, written, kind):
    content = written(kind, pd.DataFrame({"n": np.arange(5000.0)}))
    refused(api.post("/datasets", content=content[: len(content) // 2 + 1]), 422, "damaged, cut short")


def test_a_transport_file_of_two_tables_is_refused(api, written):
    content = written("xport")
    refused(api.post("/datasets", content=content + content[240:]), 422, "several tables")


def test_text_in_another_encoding_is_read_once_that_is_named(api, written):
    content = written("xport", pd.DataFrame({"town": ["Z?rich", "Bern"]})).replace(b"Z?", b"Z\xfc")
    refused(api.post("/datasets", content=content), 422, "`encoding`")
    assert read(api, content, encoding="cp1252") == {"town": ["Zürich", "Bern"]}


def test_a_compressed_spss_file_is_read(api, written):
    assert read(api, written("sav", compress=True)) == VALUES
