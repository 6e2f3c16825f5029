"""Bytes to UTF-8 text."""

import codecs
import shutil
from pathlib import Path

from whytree.service.datasets.formats.staging import Intake
from whytree.service.kit.errors import Invalid

_SAMPLE_BYTES = 16 * 2**20
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
# chardet would take a file with many of these for binary, but some programs part their columns with one.
_CONTROL_BYTES = bytes([*range(9), *range(14, 32)])
_CONTROLS_AS_SPACES = bytes.maketrans(_CONTROL_BYTES, b" " * len(_CONTROL_BYTES))


def as_utf8(intake: Intake, path: Path) -> Path:
    """The file as UTF-8. One that is so already is not copied, so whatever reads it may still raise a UnicodeError."""
    encoding = codecs.lookup(intake.options.encoding or _encoding_of(intake, path)).name
    if encoding == "utf-8":
        return path
    decoded = intake.engine.folder / "decoded"
    with path.open(encoding=encoding, newline="") as source, decoded.open("w", encoding="utf-8", newline="") as copy:
        shutil.copyfileobj(source, copy)
    return decoded


def _encoding_of(intake: Intake, path: Path) -> str:
    import chardet  # slow to import, and no server process needs it

    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES).translate(_CONTROLS_AS_SPACES)
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
    encoding = codecs.lookup(str(found["encoding"])).name
    if encoding == "ascii":  # what follows the sample may need more
        return "utf-8"
    if not encoding.startswith("utf-8"):
        intake.warn("encoding", f"The text was read as {encoding}. If letters look wrong, give `encoding`.")
    return encoding


def not_text(cause: str) -> Invalid:
    """The error for a file that cannot be read as text."""
    fix = (
        "If it is a table in another encoding, give `encoding`, such as cp1252 or utf-16-le. Otherwise send CSV,"
        " Excel, Parquet, JSON, SAS, Stata or SPSS."
    )
    return Invalid("bad_encoding", f"{cause} {fix}", "encoding")
