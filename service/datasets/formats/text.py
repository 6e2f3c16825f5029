"""Bytes to UTF-8 text."""

import codecs
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np

from whytree.service.datasets.formats.staging import Intake
from whytree.service.kit.errors import Invalid

_BLOCK_BYTES = 2**20
_SAMPLE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class TextFile:
    path: Path  # UTF-8
    line_feeds: int
    # DuckDB takes 1_000 and +-1 for numbers. No line after this has `_` or `+-`, so their cells need no such check.
    last_oddity: int


def decode(intake: Intake, path: Path) -> TextFile:
    """By blocks, and not through a text file, so as to name a bad line and to leave UTF-8 where it is."""
    encoding = codecs.lookup(intake.options.encoding or _encoding_of(intake, path)).name
    decoder = codecs.getincrementaldecoder(encoding)()
    decoded = path if encoding == "utf-8" else intake.engine.folder / "decoded"
    line_feeds = last_oddity = 0
    with path.open("rb") as source, nullcontext() if decoded == path else decoded.open("wb") as copy:
        while True:
            block = source.read(_BLOCK_BYTES)
            try:
                text = decoder.decode(block, final=not block)
                utf8 = text.encode() if copy else block
            except UnicodeError as error:
                line = line_feeds + block.count(b"\n", 0, getattr(error, "start", 0)) + 1
                raise _not_text(f"Line {line:,} is not {encoding} text.") from None
            if (nul := utf8.find(b"\0")) >= 0:
                line = line_feeds + utf8.count(b"\n", 0, nul) + 1
                raise _not_text(f"Line {line:,} holds a NUL character, so the file is not {encoding} text.")
            ends = np.frombuffer(utf8, np.uint8) == ord("\n")
            if (oddity := _last_oddity(utf8)) >= 0:
                last_oddity = line_feeds + int(np.count_nonzero(ends[:oddity])) + 1
            line_feeds += int(np.count_nonzero(ends))
            if copy:
                copy.write(utf8)
            if not block:
                return TextFile(decoded, line_feeds, last_oddity)


def _last_oddity(block: bytes) -> int:
    if block.endswith(b"+"):  # the next block may start with a minus
        return len(block) - 1
    return max(block.rfind(b"_"), block.rfind(b"+-") if b"+" in block else -1)  # one byte is far quicker to seek


def _encoding_of(intake: Intake, path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:  # a character ends after two ASCII bytes at an even place, in UTF-16 too
        sample = sample[: next((end for end in range(len(sample), 0, -2) if sample[end - 2 : end].isascii()), None)]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # The ranking is made for prose, and can put a garbled reading of a table's symbols above valid UTF-8.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise _not_text("The file is not text in UTF-8, UTF-16 or Windows-1252.")
    if match.encoding != "utf_8":
        intake.warn("encoding", f"The text was read as {match.encoding}. If letters look wrong, give `encoding`.")
    return "utf_8_sig" if match.encoding == "utf_8" and match.bom else match.encoding


def _not_text(cause: str) -> Invalid:
    fix = (
        "If it is a table in another encoding, give `encoding`, such as cp1252 or utf-16-le. Otherwise send CSV,"
        " Excel, Parquet or JSON."
    )
    return Invalid("bad_encoding", f"{cause} {fix}", "encoding")
