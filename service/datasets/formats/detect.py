"""Telling a file's format, by its content and never by its name."""

import gzip
import re
import zipfile
import zlib
from lzma import LZMAError
from pathlib import Path
from typing import IO

from whytree.service.datasets.formats.delimited import stage_delimited
from whytree.service.datasets.formats.staging import Intake, Staged, no_rows
from whytree.service.datasets.formats.statistical import stage_statistical, statistical_format
from whytree.service.datasets.formats.text import as_utf8, not_text
from whytree.service.datasets.formats.typed import stage_json, stage_parquet
from whytree.service.datasets.formats.workbook import stage_workbook
from whytree.service.kit.errors import Invalid

_GZIP = b"\x1f\x8b"
_PARQUET = (b"PAR1\x15", b"PARE")
_ZIP = b"PK\x03\x04"
_WORKBOOK = (_ZIP, b"\xd0\xcf\x11\xe0")
_NOT_TABLES = {
    b"%PDF": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    b"SQLite format 3": "an SQLite database",
    b"ARROW1": "an Arrow file",
    b"{\\rtf": "a text document",
    b"**COMPRESSED** **COMPRESSED**": "packed by SAS's PROC CPORT",
    bytes(12) + b"\xc2\xea\x81\x63": "a SAS catalog",
    _GZIP: "packed twice",
}
_is_markup = re.compile(rb"(?i)<(\?xml|!doctype|html|table)").match
_is_arff = re.compile(rb"(?im)^@(relation|attribute)\s").search
_is_json = re.compile(rb'\{\s*["}]|\[\s*([\[\]{"\d]|$)').match


def is_packed(path: Path) -> bool:
    """Whether reading the file can take far more than its size suggests, or crash its parser."""
    start = _start(path)
    return start.startswith((_GZIP, *_PARQUET, *_WORKBOOK)) or statistical_format(start) is not None


def stage(intake: Intake, path: Path) -> Staged:
    """Unpack a file of any format, and store its cells."""
    path = _unpacked(intake, path)
    start = _start(path)
    if not start:
        raise no_rows()
    if start.startswith(_PARQUET) and b"\0" in start:
        intake.check_options_suit("parquet")
        return stage_parquet(intake, path)
    if start.startswith(_WORKBOOK):
        intake.check_options_suit("excel")
        return stage_workbook(intake, path, is_zipped=start.startswith(_ZIP))
    if format := statistical_format(start):
        intake.check_options_suit(format.program)
        return stage_statistical(intake, path, format)
    for signature, kind in _NOT_TABLES.items():
        if start.startswith(signature):
            raise _unsupported(kind)
    try:
        return _stage_text(intake, as_utf8(intake, path))
    except UnicodeError as error:
        raise not_text(f"The text cannot be read: {error}.") from None


def _stage_text(intake: Intake, path: Path) -> Staged:
    start = _start(path).lstrip()
    if _is_markup(start) or _is_arff(start):
        raise _unsupported("HTML or XML" if _is_markup(start) else "in ARFF")
    if _is_json(start) and not intake.options.delimiter:
        intake.check_options_suit("json")
        return stage_json(intake, path, is_array=start.startswith(b"["))
    intake.check_options_suit("csv")
    return stage_delimited(intake, path)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**14)


def _unsupported(kind: str) -> Invalid:
    detail = (
        f"The file is {kind}, which is not read. Send the table as CSV, Excel, Parquet, JSON, SAS, Stata or SPSS,"
        " plain or gzipped."
    )
    return Invalid("unsupported_format", detail, "file")


def _unpacked(intake: Intake, path: Path) -> Path:
    """The one file inside a gzip file or a ZIP archive, or else `path`. A workbook is an archive of many."""
    try:
        if _start(path).startswith(_GZIP):
            with gzip.open(path) as source:
                return _copied(intake, source)
        if _start(path).startswith(_ZIP) and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
                if len(names) == 1:
                    with archive.open(names[0]) as member:
                        return _copied(intake, member)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, LZMAError, RuntimeError, ValueError):
        detail = "The archive is damaged, cut short or password-protected. Pack it and send it again."
        raise Invalid("damaged_archive", detail, "file") from None
    return path


def _copied(intake: Intake, source: IO[bytes] | gzip.GzipFile) -> Path:
    path = intake.engine.folder / "unpacked"
    with path.open("wb") as copy:
        while block := source.read(2**20):
            intake.check_unpacked(copy.tell() + len(block))
            copy.write(block)
    return path
