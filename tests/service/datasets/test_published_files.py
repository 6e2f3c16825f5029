"""Public data sets, and synthetic files laid out as other well-known credit files are published."""

import random
from collections import Counter

import pytest

from tests.client import ok, upload
from tests.service.datasets.saved_forms import text, xls
from whytree.service.kit.http.paging import cursor_after


def types_of(dataset):
    return "".join(column["type"][0] for column in dataset["columns"])


def identifiers_of(dataset):
    return [column["name"] for column in dataset["columns"] if column["identifier"]]


@pytest.mark.parametrize(
    ("name", "rows", "types"),
    [
        ("taiwan_default.csv", 30_000, "n" * 25),
        ("german_credit_labels.csv", 1000, "cnccnccnccncnccnnnccc"),
        ("hmeq.csv", 5960, "nnnnccnnnnnnn"),
        ("lendingclub_3a_subset.csv", 39_786, "ncccncccnnnnnnnc"),
        ("bank-additional-full.csv", 41_188, "ncccccccccnnnncnnnnnc"),
        ("california_housing.csv", 20_640, "nnnnnnnnnc"),
        ("covertype_kaggle_train.csv", 15_120, "n" * 56),
        ("penguins-raw.csv", 344, "cnccccccdnnnncnnc"),
    ],
)
def test_public_files_need_no_options(api, public_data, name, rows, types):
    dataset = upload(api, public_data(name))
    assert (dataset["rows"], types_of(dataset)) == (rows, types)


def test_adult_is_the_same_with_and_without_its_header(api, public_data):
    def seen(dataset):
        rows, page = Counter(), {"next": cursor_after(0)}
        while page["next"]:
            page = ok(api.get(f"/datasets/{dataset['id']}/rows", params={"limit": 1000, "cursor": page["next"]}))
            rows.update(tuple(row.values()) for row in page["items"])
        return rows  # the two files are in different orders

    named, bare = upload(api, public_data("adult.csv")), upload(api, public_data("adult.data"))
    assert (bare["rows"], types_of(bare)) == (32_561, "ncncncccccnnncc")
    assert seen(named) == seen(bare)


def generated(row, count=200):
    rng = random.Random(0)
    return [row(index, rng.randrange, rng.choice) for index in range(count)]


def test_german_credit_split_at_spaces(api):
    rows = generated(lambda _, n, of: [f"A1{n(1, 5)}", n(4, 72), f"A3{n(5)}", n(250, 18000), "A201", of([1, 2])])
    dataset = upload(api, text(rows, delimiter=" "))
    assert (dataset["rows"], types_of(dataset)) == (200, "cncncn")


def test_german_credit_in_aligned_columns(api):
    rows = generated(lambda _, n, of: "".join(f"{n(limit):4}" for limit in (4, 72, 5, 180, 2)) + " \n")
    dataset = upload(api, "".join(rows))
    assert (dataset["rows"], types_of(dataset)) == (200, "nnnnn")


def test_taiwan_workbook_with_codes_above_names(api):
    names = ["ID", "LIMIT_BAL", "SEX", "PAY_0", "default payment next month"]
    rows = generated(lambda index, n, of: [index + 1, n(1, 80) * 10_000, of([1, 2]), n(-2, 9), n(2)])
    dataset = upload(api, xls([[None, "X1", "X2", "X3", "Y"], names, *rows]))
    assert [column["name"] for column in dataset["columns"]] == names
    assert (dataset["rows"], types_of(dataset), identifiers_of(dataset)) == (200, "nnnnn", ["ID"])


def test_lendingclub_export_with_a_note_above_a_heading_within_and_totals_below(api):
    names = ["id", "member_id", "loan_amnt", "term", "int_rate", "emp_title", "emp_length", "issue_d", "desc", "zip"]
    rows = generated(
        lambda index, n, of: [
            *(
                1_077_501 - 7 * index,
                "",
                n(10, 350) * 100,
                of([" 36 months", " 60 months"]),
                f"{n(500, 2500) / 100:6.2f}%",
            ),
            *(of(["Acme, Inc.", "", "7-11", "3M", "n/a", "self"]), of(["10+ years", "< 1 year", "3 years", "n/a"])),
            *(
                of(["Dec-2011", "Jun-2007"]),
                of(["", '  Added on 12/22/11 > A "bike".<br>', "Two\nlines"]),
                f"{n(999):03}xx",
            ),
        ],
        400,
    )
    table = [text(part, quoting=1) for part in ([names, *rows[:300]], rows[300:])]
    dataset = upload(
        api,
        b"Notes offered by Prospectus (https://example.com/prospectus)\n"
        + b"\n\nLoans that do not meet the credit policy\n".join(table)
        + b"\n\nTotal amount funded in policy code 1: 460296150\nTotal amount funded in policy code 2: 0\n",
    )
    assert (dataset["rows"], types_of(dataset), identifiers_of(dataset)) == (400, "ncncnccdcc", ["id"])
    assert {"rows_above_data", "notes_in_data", "rows_below_data"} <= {each["code"] for each in dataset["warnings"]}


def test_give_me_some_credit_with_an_unnamed_index(api):
    names = ["", "SeriousDlqin2yrs", "RevolvingUtilization", "NumberOfTime30-59Days", "MonthlyIncome"]
    rows = generated(
        lambda index, n, of: [index + 1, n(2), n(10**9) / 1e9, of([0, 1, 98]), of(["NA", n(9000), "1e+05"])]
    )
    dataset = upload(api, text([names, *rows]))
    assert (dataset["rows"], types_of(dataset), identifiers_of(dataset)) == (200, "nnnnn", ["column_1"])


def test_home_credit_with_codes_and_sparse_columns(api):
    names = ["SK_ID_CURR", "TARGET", "CODE_GENDER", "FLAG_OWN_CAR", "DAYS_EMPLOYED", "SUITE", "AREA_AVG", "WALLS"]
    rows = generated(
        lambda index, n, of: [
            *(100_002 + 2 * index, n(2), of(["M", "F", "XNA"]), of("YN"), of([-n(9000), 365_243])),
            *(of(["Spouse, partner", "Family", ""]), of(["", "", n(10_000) / 10_000]), of(["", "", "Stone, brick"])),
        ]
    )
    dataset = upload(api, text([names, *rows]), missing_in="DAYS_EMPLOYED=365243")
    assert (dataset["rows"], types_of(dataset), identifiers_of(dataset)) == (200, "nnccncnc", ["SK_ID_CURR"])
    assert dataset["columns"][4]["max"] <= 0


def test_heloc_with_negative_codes_for_missing(api):
    rows = generated(lambda _, n, of: [of(["Bad", "Good"]), of([-9, n(30, 95)]), of([-7, -8, n(80)])])
    content = text([["RiskPerformance", "ExternalRiskEstimate", "MSinceMostRecentDelq"], *rows])
    dataset = upload(api, content, missing_values=["-7", "-8", "-9"])
    assert [column["missing"] for column in dataset["columns"]] == [
        sum(row[position] in (-7, -8, -9) for row in rows) for position in range(3)
    ]


def test_credit_approval_with_no_header_and_zero_padded_numbers(api):
    rows = generated(lambda _, n, of: [of("ab?"), of([n(1500, 8000) / 100] * 9 + ["?"]), f"{n(400):05}", of("+-")])
    dataset = upload(api, text(rows))
    assert (dataset["rows"], types_of(dataset), dataset["columns"][3]["missing"]) == (200, "cncc", 0)


def test_adult_test_file_with_a_comment_line(api):
    rows = generated(lambda _, n, of: f"{n(17, 90)}, {of(['Private', '?'])}, {n(10**6)}, {of(['<=50K.', '>50K.'])}\n")
    dataset = upload(api, "|1x3 Cross validator\n" + "".join(rows) + "\n")
    assert (dataset["rows"], types_of(dataset)) == (200, "ncnc")


def test_freddie_mac_split_at_bars_with_no_header(api):
    rows = generated(
        lambda index, n, of: [n(600, 820), 202003, of("NY"), "", f"{n(2, 5)}.{n(8) * 125}", f"F20Q1{index:07}"]
    )
    dataset = upload(api, text(rows, delimiter="|"))
    assert (dataset["rows"], types_of(dataset)) == (200, "nncnc")
    assert dataset["columns"][-1]["name"] == "column_6", "an empty column must not shift the names after it"
