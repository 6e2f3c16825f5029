"""However a table is saved, it is the same data set and trains the same tree."""

import random

import pytest

from tests.client import ok, train, upload
from tests.service.datasets.saved_forms import FORMS, LOANS, NAMES, RECORDS, TABLE, UNTIDY, text, xlsx

pytestmark = pytest.mark.slow


def rows_of(api, dataset):
    return ok(api.get(f"/datasets/{dataset['id']}/rows", params={"limit": 1000}))["items"]


def tree_of(api, dataset):
    return train(api, dataset, "status", params={"max_depth": 7})


@pytest.fixture(scope="module")
def fingerprint(api):
    version = tree_of(api, upload(api, text(TABLE)))
    nodes = ok(api.get(f"/models/{version['model']}/versions/1/tree"))["nodes"]
    assert {node.get("feature") for node in nodes} >= set(NAMES[:-1]), "a misread column could go unnoticed"
    return version["fingerprint"]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows_and_tree(api, fingerprint, form):
    dataset = upload(api, FORMS[form]())
    assert rows_of(api, dataset) == RECORDS
    assert tree_of(api, dataset)["fingerprint"] == fingerprint


@pytest.mark.parametrize("save", [text, xlsx])
def test_a_table_with_no_header_keeps_its_first_row(api, fingerprint, save):
    dataset = upload(api, save(LOANS), columns=NAMES)
    assert rows_of(api, dataset) == RECORDS
    assert tree_of(api, dataset)["fingerprint"] == fingerprint


@pytest.mark.parametrize("save", [text, xlsx])
def test_an_unnamed_index_is_kept_but_not_learned(api, fingerprint, save):
    dataset = upload(api, save([[None, *NAMES], *([index, *row] for index, row in enumerate(LOANS))]))
    assert [row["column_1"] for row in rows_of(api, dataset)] == list(range(len(LOANS)))
    assert tree_of(api, dataset)["fingerprint"] == fingerprint


@pytest.mark.parametrize(
    ("form", "code", "words"),
    [
        ("title", "rows_above_data", ["lines 1, 2", "`header_row`"]),
        ("codes above names", "rows_above_data", ["line 1", "'X1'"]),
        ("empty rows", "empty_rows", ["104, 105"]),
        ("empty columns", "empty_columns", ["3"]),
        ("total", "rows_below_data", ["line 302", "`footer_rows`"]),
        ("header again", "repeated_header", ["line 151"]),
        ("case and padding", "labels_merged", ["'RENT' as 'Rent'", "`match_case`"]),
        ("decimal commas", "number_format", ["decimal comma", "`decimal`"]),
        ("missing as ?", "missing_markers", ["'?'", "`keep_values`"]),
        ("dates as %m/%d/%Y", "date_order", ["month first", "`date_format`"]),
        ("dates as %d.%m.%y", "two_digit_years", ["2019 to 2023", "`first_year`"]),
        ("clean", "codes_kept_as_text", ["'zip'", "`numeric`"]),
    ],
)
def test_each_guess_is_reported(api, form, code, words):
    warnings = upload(api, text(UNTIDY[form]))["warnings"]
    message = " ".join(warning["message"] for warning in warnings if warning["code"] == code)
    assert all(word in message for word in words), warnings


@pytest.mark.parametrize("minus", ["−", "–"])
def test_valid_utf8_is_never_taken_for_another_encoding(api, minus):
    rng = random.Random(0)
    table = [[round(rng.random(), 4), round(rng.gauss(0, 90), 2), rng.choice(["rent", "own"])] for _ in range(120)]
    dataset = upload(api, text([["ratio", "score", "home"], *table]).replace(b"-", minus.encode()))
    assert dataset["warnings"] == []
    assert [list(row.values()) for row in rows_of(api, dataset)] == table
