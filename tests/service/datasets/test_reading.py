"""Worked examples of what a file means, and of the options that say otherwise."""

import pytest

from tests.client import ok, upload
from tests.service.datasets.saved_forms import parquet, xlsx


def read(api, content, **options):
    """The data set's values, by column."""
    dataset = upload(api, content, **options)
    rows = ok(api.get(f"/datasets/{dataset['id']}/rows", params={"limit": 1000}))["items"]
    return {column["name"]: [row[column["name"]] for row in rows] for column in dataset["columns"]}


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,200.50", "(45)", "45-", "1e3", "+.5"], {}, [1200.5, -45, -45, 1000, 0.5]),
        (["$1,200", "-$5", "($7.25)", "$ -"], {}, [1200, -5, -7.25, 0]),
        (["1'200.5", "1 200", "12,34,567"], {}, [1200.5, 1200, 1234567]),
        (["1,200", "3,400"], {"decimal": ","}, [1.2, 3.4]),
        (["1.200", "3.400"], {"decimal": ","}, [1200, 3400]),
        (["1", "-", "n/a", ".", "None", "#DIV/0!", "2", "3"], {}, [1, None, None, None, None, None, 2, 3]),
        (["None", "unknown", "NULL", "Own"], {}, ["None", "unknown", None, "Own"]),
        (["NA", "DE", "FR"], {}, ["NA", "DE", "FR"]),
        (["NA", "Own"], {"keep_values": "NA"}, ["NA", "Own"]),
        (["999", "3", "999.0"], {"missing_in": "value=999"}, [None, 3, None]),
        (["XNA", "Own"], {"missing_values": "XNA"}, [None, "Own"]),
        (["007", "12"], {}, ["007", "12"]),
        (["007", "12"], {"numeric": "value"}, [7, 12]),
        (["4000123412341234567", "4000123412341234568"], {}, ["4000123412341234567", "4000123412341234568"]),
        (["1", "2.0", "3"], {"categorical": "value"}, ["1", "2", "3"]),
        (["1", "2", "3+", "1", "0"], {}, ["1", "2", "3+", "1", "0"]),
        (["a", "A", "a"], {"match_case": "value"}, ["a", "A", "a"]),
        (["yes", "no"], {}, ["yes", "no"]),
        (["TRUE", "False"], {}, ["true", "false"]),
        (["20240101", "20240315"], {}, [20240101, 20240315]),
        (["20240101", "20240315"], {"date_in": "value=YYYYMMDD"}, ["2024-01-01", "2024-03-15"]),
        (["01/02/2024", "03/04/2024"], {"date_format": "DD/MM/YYYY"}, ["2024-02-01", "2024-04-03"]),
        (["Dec-2011", "Jan-1985"], {}, ["2011-12-01", "1985-01-01"]),
        (["Dec-11", "Jan-62", "Mar-85"], {}, ["2011-12-01", "1962-01-01", "1985-03-01"]),
        (["Dec-11", "Jan-62"], {"first_year": 2000}, ["2011-12-01", "2062-01-01"]),
        (["31JAN2024", "2024-01-31T23:30:00-02:00"], {}, ["2024-01-31", "2024-02-01T01:30:00"]),
        (["1/31/2024 1:05 PM", "2/1/2024 12:00 AM"], {}, ["2024-01-31T13:05:00", "2024-02-01"]),
    ],
)
def test_values(api, cells, options, values):
    content = "value;kind\n" + "".join(f"{cell};k\n" for cell in cells)
    assert read(api, content, **options)["value"] == values


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("a,a,b\n1,2,3\n", {}, {"a": [1], "a_2": [2], "b": [3]}),
        ("a\n1\n2\n", {}, {"a": [1, 2]}),
        ("home,grade\nrent,A\nown,B\n", {}, {"home": ["rent", "own"], "grade": ["A", "B"]}),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", {}, {"a": [1, 4, 6], "b": [2, 5, 7], "c": [3, None, 8]}),
        ("a,b\n1,2,\n3,4,\n", {}, {"a": [1, 3], "b": [2, 4]}),
        ("a,b\r\n1,2\n3,4\r\n", {}, {"a": [1, 3], "b": [2, 4]}),
        ('a,b\n1,5" pipe\n2,rod\n', {}, {"a": [1, 2], "b": ['5" pipe', "rod"]}),
        ('"a\nb",c\r\n1,"x\ry"\r\n3,z\r\n', {}, {"a b": [1, 3], "c": ["x y", "z"]}),
        (" a | b\n---+---\n 1 | x\n 2 | y\n(2 rows)\n", {}, {"a": [1, 2], "b": ["x", "y"]}),
        ('[{"a": "own\\u0000"}]', {}, {"a": ["own"]}),
        ('"a;n","a;k"\n1,"x;p"\n2,"x;q"\n3,"x;p"\n', {}, {"a;n": [1, 2, 3], "a;k": ["x;p", "x;q", "x;p"]}),
        ("a:b\n1:2\n", {"delimiter": ":"}, {"a": [1], "b": [2]}),
        ("a,b\n1,2\n", {"header_row": 0}, {"column_1": ["a", "1"], "column_2": ["b", "2"]}),
        ("x,y\n10,20\n1,2\n", {"header_row": 2}, {"10": [1], "20": [2]}),
        ("a,b\n0,0\n1,2\n3,4\n9,9\n", {"first_row": 3, "footer_rows": 1}, {"a": [1, 3], "b": [2, 4]}),
        ("a,b,c\nx,1,p\ny,2,q\nTotal,3,\n", {}, {"a": ["x", "y"], "b": [1, 2], "c": ["p", "q"]}),
        ("a,b,c\nx,1,p\nTotal,3,\n", {"footer_rows": 0}, {"a": ["x", "Total"], "b": [1, 3], "c": ["p", None]}),
        ("a,b\nŁódź,1\n".encode("cp1250"), {"encoding": "cp1250"}, {"a": ["Łódź"], "b": [1]}),
        ('[{"a": 1}, {"b": true, "a": "2"}]', {}, {"a": [1, 2], "b": [None, "true"]}),
        ('"a\'); --",b"c\n1,2\n', {}, {"a'); --": [1], 'b"c': [2]}),
    ],
)
def test_tables(api, content, options, columns):
    assert read(api, content, **options) == columns


def test_a_sheet_is_chosen_by_name_or_position(api):
    book = xlsx([["a"], [1], [2]], Small=[["b"], [3]])
    assert read(api, book, sheet="Small") == read(api, book, sheet="1") == {"b": [3]}


def test_long_whole_numbers_in_parquet_keep_every_digit(api):
    assert read(api, parquet("SELECT 9007199254740993 + range AS card FROM range(2)")) == {
        "card": ["9007199254740993", "9007199254740994"]
    }


def test_the_profile_of_a_worked_example(api):
    lines = [f"{number},{'own' if number % 4 else 'rent'},2024-01-{number % 28 + 1:02}\n" for number in range(1, 101)]
    id = upload(api, "amount,home,opened\n" + "".join(lines) + ",?,2024-02-01\n")["id"]
    amount, home, opened = ok(api.get(f"/datasets/{id}"))["columns"]
    assert [amount[key] for key in ("min", "max", "mean", "missing", "distinct")] == [1, 100, 50.5, 1, 100]
    assert amount["quantiles"] == {f"p{share}": share for share in (1, 5, 25, 50, 75, 95, 99)}
    assert home["commonest"] == [{"value": "own", "count": 75}, {"value": "rent", "count": 25}]
    assert (home["missing"], opened["min"], opened["max"]) == (1, "2024-01-01", "2024-02-01")
