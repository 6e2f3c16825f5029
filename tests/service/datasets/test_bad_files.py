"""A file that is doubtful, damaged or past a limit is refused with its cause, and leaves nothing behind."""

import gzip
import io
import json
import socket

import duckdb
import openpyxl
import pytest
from sqlalchemy import create_engine

from tests.client import ok, refused, upload
from tests.processes import Server, wait_until
from tests.service.datasets.saved_forms import TABLE, parquet, text, xls, xlsx, zipped
from whytree.service.datasets.storage.engine import literal, open_engine
from whytree.service.kit.settings import Settings

pytestmark = pytest.mark.slow

NUMBERS = "amount,home\n" + "".join(f"{number},rent\n" for number in range(100))
LIMITS = {
    "max_upload_bytes": 1_000_000,
    "max_workbook_bytes": 200_000,
    "max_dataset_rows": 1000,
    "max_dataset_columns": 20,
    "max_cell_length": 100,
    "max_categories": 10,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Low limits, and a scratch folder and a database that nothing else writes to."""
    folder = tmp_path_factory.mktemp("limited")
    server = Server(f"sqlite:///{folder}/whytree.db", folder, "--no-worker", **LIMITS)
    server.scratch = tmp_path_factory.mktemp("scratch")
    server.env["TMPDIR"] = str(server.scratch)
    with server:
        yield server


def traces(server):
    engine = create_engine(server.database_url)
    with engine.connect() as connection:
        tables = ("datasets", "stored_files", "file_chunks")
        counts = [connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() for table in tables]
    engine.dispose()
    return counts, sorted(server.scratch.glob("whytree-*"))


@pytest.fixture
def send(server):
    before = traces(server)
    yield lambda content, **options: server.client.post("/datasets", content=content, params=options)
    assert traces(server) == before


def with_password(book):
    """An .xls whose second record says that the rest is encrypted (FILEPASS, in place of INTERFACEHDR)."""
    return book.replace(b"\xe1\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x01\x00", 1)


def with_far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save(file := io.BytesIO())
    return file.getvalue()


BAD = {
    "empty": (b"", "empty_file", []),
    "blank": (b" \n\n", "empty_file", []),
    "names only": (b"income,status\n", "empty_file", []),
    "doubtful date": (
        "opened,a\n01/02/2024,1\n03/04/2024,2\n",
        "ambiguous_date",
        ["'opened'", "(line ", "date_format"],
    ),
    "mixed dates": ("opened,a\n13/02/2024,1\n02/14/2024,2\n", "ambiguous_date", ["line 2", "line 3"]),
    "doubtful decimal": ("sum;a\n1.200;x\n3.400;y\n", "ambiguous_decimal", ["'sum'", "line 2", "`decimal=,`"]),
    "mixed decimals": ("sum;a\n1.5;x\n3,5;y\n", "ambiguous_decimal", ["'sum'", "line 3"]),
    "mixed currencies": ("sum,a\n$5,x\n€6,y\n", "mixed_units", ["'sum'", "line 3"]),
    "percentages and shares": ("rate,a\n13%,x\n0.12,y\n", "mixed_units", ["'rate'"]),
    "long row": (NUMBERS + "1,200,rent\n5,own\n", "too_many_fields", ["Line 102", "3 fields"]),
    "long last row": (NUMBERS + "1,200,rent\n", "too_many_fields", ["Line 102"]),
    "open quote": (NUMBERS + '1,"rent\n5,own\n', "bad_quote", ["line 102"]),
    "stray words": (NUMBERS + "tbd,own\n7,own\n1O0,own\n", "stray_values", ["'tbd' (line 102)", "'1O0' (line 104)"]),
    "stray word in a sheet": (xlsx([["a", "b"], *[[1, "x"]] * 30, ["tbd", "x"]]), "stray_values", ["'tbd' (row 32)"]),
    **{
        f"{word} among decimals": (NUMBERS.replace(",r", ".25,r") + f"{word},own\n", "stray_values", [word, "line 102"])
        for word in ("1_000", "+-1", "-inf")
    },
    "infinity": (NUMBERS + "inf,own\n", "stray_values", ["'inf' (line 102)"]),
    "impossible date": ("on,a\n" + "2024-01-31,x\n" * 20 + "2024-02-30,x\n", "stray_values", ["line 22"]),
    "pdf": (b"%PDF-1.7\n1 0 obj\n", "unsupported_format", ["PDF"]),
    "html": (b"<html><table></table></html>", "unsupported_format", ["HTML"]),
    "zip": (zipped(loans=NUMBERS, more=NUMBERS), "unsupported_format", ["ZIP"]),
    "NUL in text": (b"a,b\n1,2\n3,\0\n", "bad_encoding", ["Line 3"]),
    "binary": (bytes(range(256)) * 4, "bad_encoding", ["`encoding`"]),
    "cut workbook": (xlsx(TABLE)[:3000], "damaged_workbook", []),
    "cut old workbook": (xls(TABLE)[:3000], "damaged_workbook", []),
    "locked workbook": (with_password(xls(TABLE)), "protected_workbook", ["password"]),
    "cut gzip": (gzip.compress(text(TABLE))[:500], "damaged_archive", []),
    "cut parquet": (parquet("FROM loans")[:-100], "damaged_parquet", []),
    "nested parquet": (parquet("SELECT [1] AS debts"), "nested_data", ["'debts'"]),
    "nested json": ('[{"a": 1}, {"a": 2, "debts": [1]}]', "nested_data", ["'debts'", "record 2"]),
    "stray word in json": (json.dumps([{"a": 1}] * 20 + [{"a": "t\0d"}]), "stray_values", ["record 21"]),
    "json of lists": ("[[1, 2]]", "nested_data", ["Item 1"]),
    "broken json": ('{"a": 1}\n{"a": \n', "bad_json", []),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_with_its_cause(send, name):
    content, code, words = BAD[name]
    assert refused(send(content), 422, *words)["code"] == code


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"delimeter": ";"}, "delimeter"),
        ({"delimiter": "ab"}, "delimiter"),
        ({"encoding": "zip"}, "encoding"),
        ({"date_format": "%Q"}, "date_format"),
        ({"sheet": "1"}, "sheet"),
        ({"header_row": 500}, "header_row"),
        ({"columns": "one"}, "2 columns"),
        ({"categorical": "amonut"}, "'amount'"),
        ({"missing_in": "999"}, "pdays=999"),
        ({"numeric": "home"}, "line 2"),
        ({"numeric": "amount", "categorical": "amount"}, "only one"),
        ({"date_in": "amount=YYYYMMDD"}, "line 2"),
    ],
)
def test_a_bad_option_is_refused(send, options, word):
    refused(send(NUMBERS, **options), 422, word)


PAST_LIMITS = {
    "bytes": (b"1" * 1_000_001, "UPLOAD_BYTES"),
    "bytes of no stated length": ([b"1" * 600_000] * 2, "UPLOAD_BYTES"),
    "unpacked bytes": (gzip.compress(b"1" * 50_000_000), "UPLOAD_BYTES"),
    "unzipped bytes": (zipped(loans=b"1" * 5_000_000), "UPLOAD_BYTES"),
    "unpacked workbook": (xlsx([["a"] * 10] * 900), "WORKBOOK_BYTES"),
    "rows": ("a,b\n" + "1,2\n" * 1001, "DATASET_ROWS"),
    "json rows": ('{"a": 1}\n' * 1001, "DATASET_ROWS"),
    "parquet rows": (parquet("FROM range(1001)"), "DATASET_ROWS"),
    "columns": (text([range(21)] * 2), "DATASET_COLUMNS"),
    "json columns": (json.dumps([{f"c{key}": 1} for key in range(21)]), "DATASET_COLUMNS"),
    "cell": (f"a,b\n1,{'x' * 101}\n", "CELL_LENGTH"),
}


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_a_file_past_a_limit_is_refused_with_the_setting(send, name):
    content, setting = PAST_LIMITS[name]
    refused(send(content), 413, f"WHYTREE_MAX_{setting}")


def test_a_small_workbook_with_one_far_cell_is_refused(send):
    refused(send(with_far_cell()), 413, "cells")


def test_a_file_at_every_limit_is_read(server):
    dataset = upload(server.client, text([[f"name {key}" for key in range(20)], *[["x" * 100, *range(19)]] * 1000]))
    assert (dataset["rows"], len(dataset["columns"])) == (1000, 20)


def test_too_many_categories_are_kept_but_not_trained_on(server):
    dataset = upload(server.client, text([["branch", "y"], *([f"b{row % 11}", row % 2] for row in range(100))]))
    body = {"model": "branches", "dataset": dataset["id"], "target": "y"}
    refused(server.client.post("/train", json=body), 422, "'branch'", "WHYTREE_MAX_CATEGORIES")


def test_a_form_must_hold_one_file_and_nothing_else(server, send):
    post = server.client.post
    refused(post("/datasets", files={"data": ("a.csv", NUMBERS)}), 422, "`file`")
    refused(post("/datasets", files={"file": ("a.csv", NUMBERS)}, data={"decimal": ","}), 422, "query")
    refused(post("/datasets", content="junk", headers={"Content-Type": "multipart/form-data"}), 422, "multipart")


def test_an_upload_that_breaks_off_leaves_nothing(server):
    before = traces(server)
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = "POST /datasets HTTP/1.1\r\nHost: 127.0.0.1\r\nTransfer-Encoding: chunked\r\n\r\n"
        connection.sendall(f"{head}{len(NUMBERS):x}\r\n{NUMBERS}\r\n".encode())
        wait_until(lambda: traces(server) != before, "the upload to begin")
    wait_until(lambda: traces(server) == before, "the upload to be removed")


def test_a_path_in_a_name_or_a_cell_is_only_text(server, tmp_path):
    (other := tmp_path / "other.csv").write_text("kept\napart\n")
    name, cell = f"a') UNION FROM read_csv('{other}') --", "../other.csv"
    dataset = upload(server.client, text([[name, "b"], [cell, 1]]), name=str(other))
    assert ok(server.client.get(f"/datasets/{dataset['id']}/rows"))["items"] == [{name: cell, "b": 1}]
    assert other.read_text() == "kept\napart\n"


def test_the_engine_reaches_only_its_own_folder(tmp_path):
    (tmp_path / "own").mkdir()
    for name in ("own/a.csv", "other.csv"):
        (tmp_path / name).write_text("a\n1\n")
    with open_engine(Settings(), tmp_path / "own") as engine:
        assert engine.run(f"FROM read_csv({literal(tmp_path / 'own/a.csv')})") == [(1,)]
        for name in ("other.csv", "own/../other.csv"):
            with pytest.raises(duckdb.PermissionException):
                engine.run(f"FROM read_csv({literal(tmp_path / name)})")


def test_an_unlabelled_total_under_a_table_of_numbers_is_reported_once(api):
    rows = [[1000 + 7 * row, row % 2] for row in range(20)]
    table = xlsx([["loan", "bad"], *rows, list(map(sum, zip(*rows, strict=True)))])
    [warning] = upload(api, table)["warnings"]
    assert warning["code"] == "total_kept" and "row 22" in warning["message"]
    assert upload(api, table, footer_rows=1)["rows"] == 20
    assert upload(api, xlsx([["loan", "bad"], *rows]))["warnings"] == []


def test_formulas_saved_without_results_are_reported(api):
    [warning] = upload(api, xlsx([["loan", "twice", "bad"], [1, "=A2*2", 0], [2, "=A3*2", 1]]))["warnings"]
    assert (warning["code"], warning["column"]) == ("no_values", "twice")


@pytest.mark.parametrize(("encoding", "last"), [("utf-8", b"caf\xe9"), ("ascii", "café".encode())])
@pytest.mark.parametrize("rows", [1, 200_000])
def test_text_that_is_not_in_the_given_encoding_is_refused(api, encoding, last, rows):
    content = b"amount,shop\n" + b"1,inn\n" * rows + b"2," + last + b"\n" + b"3,inn\n" * rows
    answer = api.post("/datasets", content=content, params={"encoding": encoding})
    assert refused(answer, 422, encoding, "`encoding`")["code"] == "bad_encoding"
