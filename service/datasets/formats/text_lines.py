"""Reading a delimited file line by line, and guessing its delimiter."""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from whytree.service.datasets.formats.layout import HEAD_ROWS
from whytree.service.datasets.formats.shape import FileRow, filled, looks_typed
from whytree.service.datasets.formats.staging import (
    Intake,
)
from whytree.service.kit.errors import Invalid, TooLarge

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}  # of equals, the first wins
_HEAD_CHARACTERS = 2**22
_LONGEST_LINE = 2**25
csv.field_size_limit(_LONGEST_LINE)


def lines_of(path: Path) -> Generator[str, None, None]:
    """Each line of a UTF-8 file, with its ending."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                detail = (
                    f"Line {number} has more than {_LONGEST_LINE:,} characters, which is the limit."
                    " Send one row a line."
                )
                raise TooLarge("line_too_long", detail, "file")
            yield line


def head_of(path: Path) -> list[str]:
    """A file's first lines, from which its delimiter and layout are judged."""
    head: list[str] = []
    size = 0
    with closing(lines_of(path)) as lines:
        for line in islice(lines, HEAD_ROWS):
            head.append(line)
            size += len(line)
            if size > _HEAD_CHARACTERS and len(head) > 2:
                break
    return head


def split_rows(lines: Iterable[str], delimiter: str, line: int = 1, *, strict: bool = False) -> Iterator[FileRow]:
    """Split lines into rows, of which the first is on `line`. With `strict`, a broken quote is refused."""
    if delimiter == " ":
        lines = (text.strip(" \r\n") + "\n" for text in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    before = line
    try:
        for cells in reader:
            yield FileRow(line, cells)
            line = before + reader.line_num
    except csv.Error:
        raise Invalid(
            "bad_quote",
            f"A quoted value that starts on line {line} is never closed, or has text after its closing quote."
            ' Write a quote inside a value twice ("").',
            "file",
        ) from None


def guess_delimiter(intake: Intake, head: list[str]) -> str:
    """The likeliest delimiter.

    DuckDB's sniffer will not do: it splits 1,5;2,5 at its commas, and never tries spaces.
    """
    if head and (declared := re.fullmatch(r"sep=([^\w\"\s]|\t)\r?\n", head[0])):
        return declared[1]
    scores = {
        mark: delimiter_score(sample_rows(head, mark)) * (0.75 if _breaks_quotes(head, mark) else 1)
        for mark in DELIMITERS
    }
    delimiter = max(scores, key=scores.__getitem__)
    if not scores[delimiter]:
        delimiter = " " if _is_spaced(sample_rows(head, " ")) else ","
    if delimiter != ",":
        intake.warn(
            "delimiter",
            f"Fields were split at {DELIMITERS.get(delimiter, 'spaces')}. To change that, give `delimiter`.",
        )
    return delimiter


def sample_rows(head: list[str], delimiter: str) -> list[list[str]]:
    """The first rows that are not empty, as `delimiter` would split them."""
    return [cells for _, cells in split_rows(head[:200], delimiter) if filled(cells)]


def _breaks_quotes(head: list[str], delimiter: str) -> bool:
    """Whether some closing quote is followed by something other than this delimiter."""
    try:
        list(csv.reader(head[:200], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        return "expected after" in str(error)
    return False


def delimiter_score(rows: list[list[str]]) -> float:
    """How well a delimiter did: high if it split most rows into equally many cells, which hold no other delimiter."""
    split = [cells for cells in rows if len(cells) > 1]
    if not split or (len(split) == 1 and len(rows) > 2):
        return 0
    alike = Counter(map(len, split)).most_common(1)[0][1]
    cells = [cell for row in split[-20:] for cell in row[:100]]
    clean = sum(DELIMITERS.keys().isdisjoint(cell) or looks_typed(cell.strip()) for cell in cells)
    return (len(split) + alike) / len(rows) + clean / len(cells)


def _is_spaced(rows: list[list[str]]) -> bool:
    if len(rows) < 2:
        return False
    [(width, alike)] = Counter(map(len, rows)).most_common(1)
    return (
        width > 2
        and alike >= 0.9 * len(rows)
        and any(map(looks_typed, rows[-1]))
        and not looks_typed(" ".join(rows[-1]))
    )
