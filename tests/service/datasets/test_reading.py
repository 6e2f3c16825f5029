"""Worked examples of what a file means, and of the options that say otherwise."""

import io
import zipfile

import pytest

from tests.client import ok, refused, upload
from tests.service.datasets.saved_forms import parquet, xls, xlsx, zipped
from whytree.service.datasets.formats.staging import Intake
from whytree.service.datasets.formats.text import _encoding_of
from whytree.service.datasets.schemas import UploadOptions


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
        (["1E2", "10E1", "2E3"], {}, ["1E2", "10E1", "2E3"]),
        (["1E2", "10E1"], {"numeric": "value"}, [100, 100]),
        (["0.25", "1e-05", "1E2"], {}, [0.25, 1e-05, 100]),
        (["90000", "1e+05"], {}, [90000, 100000]),
        (["999", "3"], {"missing_in": " value = 999"}, [None, 3]),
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
        (["Jan-85", "1-Nov", "Feb-00", "12-Dec"], {}, ["1985-01-01", "2001-11-01", "2000-02-01", "2012-12-01"]),
        (["7-Jun", "11-Dec"], {"date_in": "value=YY-MMM"}, ["2007-06-01", "2011-12-01"]),
        (["45292", "45323.5", ""], {"date_in": "value=excel"}, ["2024-01-01", "2024-02-01T12:00:00", None]),
        (["23376", "-365", "."], {"date_in": "value=SAS"}, ["2024-01-01", "1959-01-01", None]),
        (["2019", "2021.0"], {"date_in": "value=YYYY"}, ["2019-01-01", "2021-01-01"]),
        (["9"] * 38 + ["H", "F"], {}, ["9"] * 38 + ["H", "F"]),
        (["good", "good.", "ｇｏｏｄ", "good", "A+", "A"], {}, ["good"] * 4 + ["A+", "A"]),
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
        ('"a","b"\n"1",100,"x"\n"2",200,"y"\n', {}, {"column_1": [1, 2], "a": [100, 200], "b": ["x", "y"]}),
        ('"a" "b"\n"P" 1 2\n"Q" 3 4\n', {"delimiter": "space"}, {"column_1": ["P", "Q"], "a": [1, 3], "b": [2, 4]}),
        ("a,b\n7,100,x\n9,200,y\n", {"columns": ["n", "a", "b"]}, {"n": [7, 9], "a": [100, 200], "b": ["x", "y"]}),
        (
            'a,b,c\n1,"Cafe \\"Sol\\", Ltd",x\n2,"Mill",y\n',
            {},
            {"a": [1, 2], "b": ['Cafe "Sol", Ltd', "Mill"], "c": ["x", "y"]},
        ),
        ('a,b\n"C:\\",1\n"D:\\\\",2\n', {}, {"a": ["C:\\", "D:\\\\"], "b": [1, 2]}),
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
        ("a\x01b\ncafé\x011\n".encode("cp1252"), {"delimiter": "\x01"}, {"a": ["café"], "b": [1]}),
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


def test_an_xls_with_a_zipped_theme_inside_is_no_archive(api):
    assert read(api, xls([["a"], [1], [2]]) + zipped(theme="<theme/>").ljust(512, b"\0")) == {"a": [1, 2]}


def test_utf16_is_read_when_a_character_lies_across_the_end_of_the_sample(tmp_path):
    path, intake = tmp_path / "file", Intake(None, UploadOptions(), None)
    for encoding, before in (("utf-16", 2**23 - 2), ("utf-8", 2**24 - 2)):
        path.write_bytes((("name,1\n" * 2**22)[:before] + "😀,2\n").encode(encoding))
        assert path.read_text(_encoding_of(intake, path)).endswith("😀,2\n")


def test_parquet_names_that_differ_in_case_are_kept_with_a_warning(api):
    dataset = upload(api, parquet("SELECT 1 AS Income, 2 AS xncome").replace(b"xncome", b"income"))
    assert [(column["name"], column["max"]) for column in dataset["columns"]] == [("Income", 1), ("income", 2)]
    assert [warning["code"] for warning in dataset["warnings"]] == ["names_alike"]


def test_a_binary_column_is_read_if_it_is_text_and_else_named(api):
    assert read(api, parquet("SELECT encode('Köln') AS city")) == {"city": ["Köln"]}
    refused(api.post("/datasets", content=parquet("SELECT 1 AS a, '\\xFF\\xFE'::BLOB AS photo")), 422, "'photo'")


@pytest.mark.parametrize(
    ("options", "unused"),
    [
        ({"missing_in": ["pdays=999", "home=XNA", "pdays=n/a"]}, []),
        ({"missing_in": ["pdays=999", "pdays=9999", "home=999"]}, ["'9999'", "'999'"]),
        ({"missing_values": ["999.0", "XNB"], "keep_values": "NA"}, ["'XNB'", "'NA'"]),
    ],
)
def test_an_option_that_matches_no_cell_is_reported(api, options, unused):
    warnings = upload(api, "pdays,home\n999,own\n3,XNA\nn/a,own\n4,rent\n", **options)["warnings"]
    messages = [warning["message"] for warning in warnings if warning["code"] == "option_unused"]
    assert [message.split()[2].rstrip(",") for message in messages] == unused


def test_a_corrected_data_set_says_what_was_corrected_and_must_be_the_same_file(each_api):
    content = "pdays,zip\n999,10001\n3,90210\n"
    first = upload(each_api, content, categorical="zip")
    second = upload(each_api, content, corrects=first["id"], missing_in="pdays=999")
    listed = {each["id"]: each for each in ok(each_api.get("/datasets"))["items"]}
    for each in (second, listed[second["id"]]):
        assert each["corrects"] == first["id"]
        assert each["corrections"] == ["missing_in=pdays=999", "without categorical=zip"]
    assert (listed[first["id"]]["corrects"], listed[first["id"]]["corrections"]) == (None, [])
    refused(each_api.post("/datasets", content="a\n1\n", params={"corrects": first["id"]}), 422, "not the file")


def test_the_profile_of_a_worked_example(api):
    lines = [f"{number},{'own' if number % 4 else 'rent'},2024-01-{number % 28 + 1:02}\n" for number in range(1, 101)]
    id = upload(api, "amount,home,opened\n" + "".join(lines) + ",?,2024-02-01\n")["id"]
    amount, home, opened = ok(api.get(f"/datasets/{id}"))["columns"]
    assert [amount[key] for key in ("min", "max", "mean", "missing", "distinct")] == [1, 100, 50.5, 1, 100]
    assert amount["quantiles"] == {f"p{share}": share for share in (1, 5, 25, 50, 75, 95, 99)}
    assert home["commonest"] == [{"value": "own", "count": 75}, {"value": "rent", "count": 25}]
    assert (home["missing"], opened["min"], opened["max"]) == (1, "2024-01-01", "2024-02-01")


def test_a_row_of_dashes_under_the_names_is_no_applicant(api):
    assert read(api, "id,a,b\n,-,-\nL1,1,2\nL2,3,4\n") == {"id": ["L1", "L2"], "a": [1, 3], "b": [2, 4]}


def test_dates_saved_as_a_spreadsheets_day_numbers_are_pointed_out(api):
    warnings = upload(api, "income,opened,open_date\n44353,44353,1\n44260,44260,2\n")["warnings"]
    assert [(each["code"], each["column"]) for each in warnings] == [("dates_as_numbers", "opened")]


@pytest.mark.parametrize("note", ["", "Source: the branch network\n"])
def test_codes_that_are_equal_as_decimals_stay_apart_as_categories(api, note):
    codes = [f"1.{number}" for number in range(1, 31)]
    content = "code,n,m\n" + "".join(f"{code},1,2\n" for code in codes) + note
    assert read(api, content, categorical="code")["code"] == codes


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("n,value\n1,charged off\n2,charged_off\n3,paid\n", "labels_alike", "'charged off' (1) and 'charged_off' (1)"),
        ("n,value\n1,good\n2,good\n3,good.\n", "labels_merged", "'good.' as 'good'"),
        ("n,value\n" + "1,9\n" * 38 + "1,H\n", "mixed_values", "'H' (line 40)"),
        ("n,value\n1,Jan-85\n2,1-Nov\n", "resaved_months", "'1-Nov' (line 3)"),
        ("n,value\n1,7-Jun\n2,1-Nov\n", "resaved_months", "`date_in=value=YY-MMM`"),
        ("n,opened\n1,45292\n2,45300\n", "dates_as_numbers", "`date_in=opened=excel`"),
        ('Loans\n"amount,term"\n"900,bad"\n"800,bad"\n', "one_column", "quotes round whole lines"),
    ],
)
def test_a_doubt_is_named_with_its_remedy(api, content, code, words):
    assert words in {warning["code"]: warning["message"] for warning in upload(api, content)["warnings"]}[code]


@pytest.mark.parametrize(
    "content",
    [
        '"amount,name"\n"1200,""Lee, A"""\n"900,Ng"\n',
        'amount,name\r\n"1200,""Lee, A"""\r\n900,Ng\r\n',
        '"amount;name"\n"1200;Lee, A"\n"900;Ng"',
        '"amount,name";;\n"1200,""Lee, A""";;\n"900,Ng";;\n',
    ],
)
def test_quotes_round_whole_lines_are_taken_off(api, content):
    assert read(api, content) == {"amount": [1200, 900], "name": ["Lee, A", "Ng"]}


def test_quoted_values_are_not_taken_for_quoted_lines(api):
    assert read(api, 'name\n"Lee, A"\n"Ng, B"\n') == {"name": ["Lee, A", "Ng, B"]}
    assert read(api, 'name,n\n"Lee, A",\n"Ng, B",1\n') == {"name": ["Lee, A", "Ng, B"], "n": [None, 1]}
    assert read(api, '"last, first"\n"Lee, A"\n"Ng, B"\n', columns="name") == {"name": ["Lee, A", "Ng, B"]}


def test_a_workbook_whose_formats_cannot_be_read_says_so(api):
    sound, damaged = xlsx([["rate", "n"], [0.135, 1], [0.2, 2]]), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(sound)) as source, zipfile.ZipFile(damaged, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'<sz val="11"', b'<sz val="large"'))
    assert [each["code"] for each in upload(api, damaged.getvalue())["warnings"]] == ["formats_unread"]
    assert not upload(api, sound)["warnings"]
