"""Bytes to UTF-8 text."""

import codecs
import shutil
from pathlib import Path

import charset_normalizer

from whytree.service.datasets.formats.staging import Intake
from whytree.service.kit.errors import Invalid

_SAMPLE_BYTES = 16 * 2**20


def as_utf8(intake: Intake, path: Path) -> Path:
    """A file that is UTF-8 already is not copied, so whatever reads it may still raise a UnicodeError."""
    encoding = codecs.lookup(intake.options.encoding or _encoding_of(intake, path)).name
    if encoding == "utf-8":
        return path
    decoded = intake.engine.folder / "decoded"
    with path.open(encoding=encoding, newline="") as source, decoded.open("w", encoding="utf-8", newline="") as copy:
        shutil.copyfileobj(source, copy)
    return decoded


def _encoding_of(intake: Intake, path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:  # a character ends after two ASCII bytes at an even place, in UTF-16 too
        sample = sample[: next((end for end in range(len(sample), 0, -2) if sample[end - 2 : end].isascii()), None)]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # The ranking is made for prose, and can put a garbled reading of a table's symbols above valid UTF-8.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise not_text("The file is not text in UTF-8, UTF-16 or Windows-1252.")
    if match.encoding != "utf_8":
        intake.warn("encoding", f"The text was read as {match.encoding}. If letters look wrong, give `encoding`.")
    return "utf_8_sig" if match.encoding == "utf_8" and match.bom else match.encoding


def not_text(cause: str) -> Invalid:
    fix = (
        "If it is a table in another encoding, give `encoding`, such as cp1252 or utf-16-le. Otherwise send CSV,"
        " Excel, Parquet, JSON, SAS, Stata or SPSS."
    )
    return Invalid("bad_encoding", f"{cause} {fix}", "encoding")
