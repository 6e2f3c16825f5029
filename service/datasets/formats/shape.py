"""What a table's rows usually look like, and so which rows are not data: names, notes and totals."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import mode
from typing import NamedTuple

from whytree.core.schema.dates import parse_date
from whytree.core.schema.numbers import parse_number
from whytree.service.datasets.markers import is_marker_among_numbers

TOTAL_LABELS = frozenset(
    spell(label) + end
    for label in ("total", "totals", "subtotal", "sub-total", "grand total", "sum", "summe", "gesamt")
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
TOTAL_WORDS = "totals?|summe|gesamt"
_is_named_total = re.compile(rf"(?i)(.* )?(sub-?|zwischen)?({TOTAL_WORDS})([ :].*)?").fullmatch  # such as North Total
_sums_up = re.compile(
    r"(?i)(.* )?((sub-?)?total(s|e|es)?|totaal|sum|summe|gesamt\w*|average|avg|mean|count)\b.*"
).fullmatch
_JUDGED_ROWS = 100


class FileRow(NamedTuple):
    """One row of a text file or a sheet, as it was written."""

    line: int  # where it starts in the file or sheet, from 1
    cells: list[str]


class CellCounts(NamedTuple):
    """How many of a row's cells are of each kind, which tells data from names and notes."""

    words: int  # words in a column of numbers or dates
    fits: int  # numbers or dates in such a column
    recurs: int  # texts that their column holds elsewhere
    fresh: int  # texts that their column, though it has few values, holds nowhere else


def filled(cells: Sequence[str]) -> list[str]:
    """The cells that are not blank, without their padding."""
    return [text for cell in cells if (text := cell.strip())]


def looks_typed(text: str) -> bool:
    """Whether a cell could be a number or a date."""
    return len(text) < 60 and _is_number_or_date(text)


@lru_cache(maxsize=4096)
def _is_number_or_date(text: str) -> bool:
    return bool(
        parse_number(text, ".") or parse_number(text, ",") or parse_date(text, "dmy") or parse_date(text, "mdy")
    )


class Shape:
    """What a table's rows usually look like, learned from a `sample` of its first rows, none of them empty."""

    def __init__(self, sample: Sequence[FileRow]) -> None:
        counts = sorted(len(filled(cells)) for _, cells in sample)
        self.usually_filled = counts[len(counts) * 3 // 4]
        rows = [[cell.strip() for cell in cells] for _, cells in sample if self.is_full(cells)]
        self.width = mode(map(len, rows))  # of equally common widths, the first
        # A header that is repeated further down is no counts about itself.
        self._rows = [rows[0], *(row for row in rows[1:] if row != rows[0])]
        columns = [
            [row[index] if index < len(row) else "" for row in self._rows] for index in range(max(map(len, rows)))
        ]
        self._seen = [Counter(column) for column in columns]
        self._typed = [_mostly_typed(column[1:_JUDGED_ROWS]) for column in columns]
        self._always = [index for index, column in enumerate(columns) if all(column[1:-1]) and len(column) > 2]

    def is_full(self, cells: Sequence[str]) -> bool:
        """False for a row as sparse as a title or a note."""
        count = len(filled(cells))
        return count > self.usually_filled / 2 or (count == len(cells) - 1 and not cells[0].strip())

    def weigh(self, cells: Sequence[str]) -> CellCounts:
        """Set each of a row's cells against what its column usually holds."""
        row = [cell.strip() for cell in cells]
        own = self._rows.count(row)
        words = fits = recurs = fresh = 0
        for text, typed, seen in zip(row, self._typed, self._seen, strict=False):
            if not text or is_marker_among_numbers(text):
                continue
            if typed and looks_typed(text):
                fits += 1
            elif typed:
                words += 1
            elif seen[text] > own:
                recurs += 1
            elif len(seen) <= len(self._rows) / 4:
                fresh += 1
        return CellCounts(words, fits, recurs, fresh)

    def is_note(self, cells: Sequence[str]) -> bool:
        """Whether a row amid the data is a comment, a heading or a subtotal. When in doubt, it is data."""
        texts = filled(cells)
        if texts[0] in TOTAL_LABELS:
            return self.weigh(cells).words > 0 or self._lacks(cells) > 0
        if _is_named_total(texts[0]) and len(texts) > 1 and all(map(looks_typed, texts[1:])):
            # A company can be called Total too, but its row lacks nothing that the others have.
            return self._lacks(cells) + self.weigh(cells).words > 1
        if self.width == 1 or looks_typed(texts[0]):
            return False
        if texts[0].startswith("#") and not is_marker_among_numbers(texts[0]):
            return len(cells) < self.width or (len(texts) == 1 and self.width > 2)
        alone = len(texts) == 1 and " " in texts[0]
        return alone and (len(cells) == 1 or (self.width > 2 and self.weigh(cells).words > 0))

    def footer(self, last: Sequence[FileRow]) -> int:
        """How many of the file's `last` rows that are not empty are notes or totals."""
        count = 0
        while count < len(last) and self._is_footer(last[-1 - count].cells):
            count += 1
        return count

    def _is_footer(self, cells: Sequence[str]) -> bool:
        texts = filled(cells)
        counts = self.weigh(cells)
        if self.is_note(cells):
            return True
        if counts.recurs or self.width == 1:
            return False
        lacks = self._lacks(cells)
        if _sums_up(texts[0]) and (lacks or counts.words or texts[0] in TOTAL_LABELS):
            return True
        if looks_typed(texts[0]):  # sums with no label: every column of text is empty
            return lacks >= max(2, len(self._always) / 2) and not cells[0].strip() and not all(self._typed)
        prose = " " in texts[0] or texts[0].endswith(":") or counts.words > 0 or len(cells) == 1
        sparse = not self.is_full(cells) and (lacks > 1 or counts.words > 0)
        cut_short = len(cells) < self.width and (lacks > 0 or not counts.fits) and counts.fits <= 1
        return prose and not is_marker_among_numbers(texts[0]) and (sparse or cut_short)

    def _lacks(self, cells: Sequence[str]) -> int:
        """How many columns that the data always fills are empty in this row."""
        return sum(index >= len(cells) or not cells[index].strip() for index in self._always)


def _mostly_typed(column: Sequence[str]) -> bool:
    present = [text for text in column if text and not is_marker_among_numbers(text)]
    return bool(present) and sum(map(looks_typed, present)) >= 0.6 * len(present)
