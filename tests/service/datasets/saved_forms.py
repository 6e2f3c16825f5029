"""One synthetic table of loans, and the ways in which people save such a table."""

import csv
import gzip
import io
import json
import random
import tempfile
import zipfile
from datetime import date, timedelta
from pathlib import Path

import duckdb
import openpyxl
import pandas
import xlwt

NAMES = ["income", "rate", "balance", "opened", "home", "region", "zip", "status"]
TITLE = [["Loan book, fourth quarter"], ["Printed by the risk team"], []]
NOTE = [[], ["Source: core banking system"]]


def _loan(rng):
    income, rate, balance = rng.randrange(15_000, 1_500_000), rng.randrange(300, 2500) / 100, rng.randrange(-4000, 9000)
    opened = date(2019, 1, 1) + timedelta(rng.randrange(1500))
    home, zip_code = rng.choice(["Rent"] * 3 + ["Own", "None"]), rng.choice(["02134", "10001", "00501"])
    region = rng.choice(["Zürich", "Genève", "Köln, Süd", 'The "Loop"', None])
    risks = [income < 500_000, rate > 14, balance < 0, opened.year < 2021, home == "None", zip_code == "02134"]
    status = "defaulted" if sum(risks) + (region == "Zürich") >= 3 else "repaid"
    return [None if rng.random() < 0.1 else income, rate, balance, opened, home, region, zip_code, status]


LOANS = [_loan(rng) for rng in [random.Random(0)] for _ in range(300)]
RECORDS = [dict(zip(NAMES, row, strict=True)) | {"opened": row[3].isoformat()} for row in LOANS]
TABLE = [NAMES, *LOANS]
TOTAL = ["Total", None, sum(row[2] for row in LOANS), None, None, None, None, None]


def text(rows, encoding="utf-8", **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return file.getvalue().encode(encoding)


def xlsx(rows, **sheets_before):
    book = openpyxl.Workbook(write_only=True)
    for name, own in {**sheets_before, "Loans": rows}.items():
        sheet = book.create_sheet(name)
        for row in own:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def xls(rows):
    book, dated = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    sheet = book.add_sheet("Data")
    for line, row in enumerate(rows):
        for position, cell in enumerate(row):
            if cell is not None:
                sheet.write(line, position, cell, *[dated] * isinstance(cell, date))
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def parquet(query):
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        connection.register("loans", pandas.DataFrame(LOANS, columns=NAMES))
        connection.execute(f"COPY ({query}) TO '{folder}/table.parquet'").fetchall()
        return Path(folder, "table.parquet").read_bytes()


def spelled(missing=None, **spellings):
    """The table with some columns written another way."""

    def cell(name, value):
        return missing if value is None else spellings[name](value) if name in spellings else value

    return [NAMES, *([cell(name, value) for name, value in zip(NAMES, row, strict=True)] for row in LOANS)]


def _german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def _mixed_case():
    rows = [list(row) for row in TABLE]
    for row in rows[5::7]:
        row[4], row[7] = f" {row[4].upper()}", f"{row[7].title()}  "
    return rows


# Each is a list of rows, to be saved both as text and as a workbook.
UNTIDY = {
    "clean": TABLE,
    "title": [*TITLE, *TABLE],
    "padded title": [["Loan book", *[None] * 7], [None] * 8, *TABLE],
    "comment": [["# exported 2024-03-01"], *TABLE],
    "codes above names": [[f"X{number}" for number in range(1, 9)], *TABLE],
    "units under names": [NAMES, ["$", "%", "-", *[None] * 5], *LOANS],
    "empty rows": [[], NAMES, [], *LOANS[:100], [None] * 8, [], *LOANS[100:], [], []],
    "empty columns": [[None, *row[:3], None, *row[3:], None] for row in TABLE],
    "note": [*TABLE, *NOTE],
    "total": [*TABLE, TOTAL],
    "title, total and note": [*TITLE, *TABLE, TOTAL, *NOTE],
    "header again": [*TABLE[:150], NAMES, *TABLE[150:]],
    "padded names": [[f" {name}  " for name in NAMES], *LOANS],
    "case and padding": _mixed_case(),
    "dressed numbers": spelled(
        income="${:,}".format, rate="{}%".format, balance=lambda sum: f"({-sum:,})" if sum < 0 else f"{sum:,}"
    ),
    "decimal commas": spelled(income=_german, rate=_german, balance=lambda sum: f"{_german(sum)} €"),
    **{f"missing as {marker}": spelled(marker) for marker in ("?", "NA", "NULL", "#N/A")},
    **{
        f"dates as {form}": spelled(opened=f"{{:{form}}}".format)
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d 00:00:00")
    },
}

FORMS = {
    **{f"csv, {name}": lambda rows=rows: text(rows) for name, rows in UNTIDY.items()},
    **{
        f"xlsx, {name}": lambda name=name: xlsx(UNTIDY[name])
        for name in (
            *("codes above names", "empty rows", "empty columns", "title, total and note", "case and padding"),
            *("dressed numbers", "decimal commas", "missing as #N/A", "dates as %d/%m/%Y"),
        )
    },
    "xlsx, after a cover sheet": lambda: xlsx(TABLE, About=TITLE),
    "xls": lambda: xls(UNTIDY["title, total and note"]),
    **{f"split at {mark!r}": lambda mark=mark: text(TABLE, delimiter=mark) for mark in ";\t|"},
    "semicolons and decimal commas": lambda: text(UNTIDY["decimal commas"], "cp1252", delimiter=";"),
    "declared separator": lambda: b"sep=;\n" + text(TABLE, delimiter=";"),
    "space after the comma": lambda: (
        text(TABLE, delimiter="\t").replace(b"\t", b", ").replace("Köln, Süd".encode(), '"Köln, Süd"'.encode())
    ),
    "all quoted, CRLF": lambda: text(TABLE, quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "CR": lambda: text(TABLE, lineterminator="\r"),
    "no last line break": lambda: text(TABLE).rstrip(),
    "line breaks in quotes": lambda: text(spelled(region=lambda region: region.replace(" ", "\n"))),
    **{encoding: lambda encoding=encoding: text(TABLE, encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    "zip": lambda: zipped(loans=text(TABLE)),
    "gzip": lambda: gzip.compress(text(TABLE)),
    "parquet": lambda: parquet("SELECT * REPLACE (rate::DECIMAL(6, 2) AS rate, balance::INT AS balance) FROM loans"),
    "parquet of floats and times": lambda: parquet(
        "SELECT * REPLACE (rate::FLOAT AS rate, opened::TIMESTAMP AS opened) FROM loans"
    ),
    "json": lambda: json.dumps(RECORDS, indent=2).encode(),
    "json lines": lambda: "".join(json.dumps(record) + "\n" for record in RECORDS).encode(),
}
