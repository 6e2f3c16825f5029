"""Where a table starts: its names, and its first row of data."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from whytree.core.schema.reading import shown
from whytree.service.datasets.formats.shape import FileRow, Shape, filled
from whytree.service.datasets.formats.staging import Intake, no_rows
from whytree.service.kit.errors import Invalid

HEAD_ROWS = 1200
_MOST_HEADER_ROWS = 4
_is_code = re.compile(r"(?i)[a-z]{0,3}|(?:[a-z]{1,3}|column|field)[ _.]?\d+").fullmatch
_is_unit = re.compile(r"(?i)[(\[].*[)\]]|[-%$€£]|usd|eur|gbp|years?|months?|days?").fullmatch
_is_rule = re.compile(r"[-=+:]{2,}").fullmatch


@dataclass(frozen=True)
class TableLayout:
    """Where a file's table starts, what its columns are called, and what its rows look like."""

    names: list[str] | None
    first_line: int  # of the data
    width: int
    shape: Shape
    sample: list[list[str]]  # the first rows of data
    categorical: Collection[int]  # the columns that the options call so, in which 1.10 is not 1.1

    def sample_of(self, position: int) -> list[str] | None:
        if position in self.categorical:
            return None
        return [row[position] for row in self.sample if position < len(row)]


def places(unit: str, lines: Sequence[int], count: int | None = None) -> str:
    """Some lines, as in "lines 3, 8 and 2 more". `count` is how many there are, if `lines` holds only the first."""
    count = len(lines) if count is None else count
    more = f" and {count - 5:,} more" if count > 5 else ""
    return f"{unit}{'s' if count > 1 else ''} {', '.join(map(str, lines[:5]))}{more}"


def find_layout(intake: Intake, head: Sequence[FileRow], unit: str, quoted: Collection[int] = ()) -> TableLayout:
    """Find the names and the first row of data in `head`, the file's first rows.

    `unit` is what messages call one of those: a line, or a row. `quoted` has the lines that start with a quote.
    """
    options = intake.options
    records = [record for record in head if filled(record.cells)]
    intake.check_columns(max((len(cells) for _, cells in records), default=0))
    table = [record for record in records if record.line >= (options.header_row or 0)]
    if options.header_row and (not table or table[0].line != options.header_row):
        detail = (
            f"`header_row` is {options.header_row}, but no names start on that {unit}. Count {unit}s from 1,"
            " empty ones too."
        )
        raise Invalid("bad_header_row", detail, "header_row")
    if not table:
        raise no_rows()
    shape = Shape(table)
    headers, start = _choose_headers(intake, table, shape)
    data = [record for record in table if record.line >= start]
    if not data:
        raise no_rows()
    header = max(reversed(headers), key=lambda record: _fitness(record.cells, shape), default=None)
    names = _names(header, headers) if header else None
    if (
        names
        and len(names) == shape.width - 1
        and (len(options.columns) == shape.width or _has_row_names(data, quoted))
    ):
        names = ["", *names]
    _report(intake, unit, header, [record for record in records if record.line < start and record is not header])
    width = len(names) if names else shape.width
    called = options.columns if len(options.columns) == width else names or [""] * width
    categorical = {
        at for at, name in enumerate(called) if (" ".join(name.split()) or f"column_{at + 1}") in options.categorical
    }
    return TableLayout(names, data[0].line, width, shape, [cells for _, cells in data], categorical)


def _choose_headers(intake: Intake, table: list[FileRow], shape: Shape) -> tuple[list[FileRow], int]:
    """The rows that name the columns, and the line from which the rest is data."""
    header_row = intake.options.header_row
    first_row = intake.options.first_row
    if header_row is not None:
        if first_row is not None and first_row <= header_row:
            raise Invalid("bad_first_row", "`first_row` must come after `header_row`.", "first_row")
        return table[:1] if header_row else [], first_row or header_row + 1
    headers = _guess_headers(table, shape)
    if first_row is not None:
        return [header for header in headers if header.line < first_row], first_row
    if headers:
        return headers, headers[-1].line + 1
    return [], next(record.line for record in table if _is_plain_data(record.cells, shape))


def _guess_headers(table: list[FileRow], shape: Shape) -> list[FileRow]:
    first = next(index for index, (_, cells) in enumerate(table) if len(cells) == shape.width and shape.is_full(cells))
    if not _is_header(table[first].cells, shape):
        # Names may be more than the rows' fields, if empty ones are left off, or fewer, which is then refused.
        above = [
            record for record in table[:first] if shape.is_full(record.cells) and not record.cells[0].startswith("#")
        ]
        return [record for record in above if _is_header(record.cells, shape)][-1:]
    headers = [table[first]]
    for record in table[first + 1 : min(first + _MOST_HEADER_ROWS, len(table) - 1)]:
        if not _is_further_header(record.cells, headers[-1].cells, shape):
            break
        headers.append(record)
    return headers


def _is_header(cells: list[str], shape: Shape) -> bool:
    words, fits, recurs, fresh = shape.weigh(cells)
    if not fits:
        return words + fresh >= recurs
    return words + fresh > fits + recurs or (words > 0 and not recurs) or _is_numbering(filled(cells))


def _is_numbering(texts: list[str]) -> bool:
    """Whether names are numbers in a run: 0, 1, 2 from a data frame, or years."""
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) <= 4]
    starts_well = len(numbers) >= max(3, len(texts) - 1) and (numbers[0] == 0 or 1900 < numbers[0] < 2100)
    return starts_well and all(after == before + 1 for before, after in pairwise(numbers))


def _is_further_header(cells: list[str], above: list[str], shape: Shape) -> bool:
    if all(map(_is_rule, filled(cells))) and "---" in "".join(cells):
        return True
    words, fits, recurs, fresh = shape.weigh(cells)
    if fits or recurs or len(cells) != len(above):
        return False
    if len(filled(cells)) > 1 and set(filled(cells)) == {"-"}:  # a row of units, where no column has one
        return True
    above_is_poor = _are_codes(above) or len(set(filled(above))) < len(set(filled(cells)))
    if above_is_poor and (words > 0 or fresh > 1):
        return True
    return words > 1 or (words > 0 and (fresh > 0 or all(map(_is_unit, filled(cells)))))


def _is_plain_data(cells: list[str], shape: Shape) -> bool:
    words, fits, recurs, _ = shape.weigh(cells)
    return not (cells[0].startswith("#") and len(cells) != shape.width) and (
        (shape.is_full(cells) and (len(cells) == shape.width or not words))
        or (len(cells) == shape.width and not words and fits + recurs > 0)
    )


def _are_codes(cells: list[str]) -> bool:
    texts = filled(cells)
    return all(map(_is_code, texts)) and (
        sum(text[-1].isdigit() for text in texts) >= len(texts) / 2 or max(map(len, texts)) == 1
    )


def _fitness(cells: list[str], shape: Shape) -> tuple[bool, ...]:
    """How fit a header row is to give the names. Of several, the fittest does, and of equals the last."""
    texts = filled(cells)
    return (
        not all(map(_is_rule, texts)) and not cells[0].startswith("# "),
        sum(bool(_is_unit(text)) for text in texts) < len(texts) / 3,
        len(set(texts)) > shape.usually_filled * 2 / 3,
        not _are_codes(cells),
    )


def _names(header: FileRow, headers: list[FileRow]) -> list[str]:
    """The columns' names. A cell that is empty in the header takes that of the row above, as under a merged cell."""
    above = [cells for line, cells in reversed(headers) if line < header.line and not _are_codes(cells)]
    return [next((cell for cell in column if cell.strip()), "") for column in zip(header.cells, *above, strict=True)]


def _has_row_names(data: list[FileRow], quoted: Collection[int]) -> bool:
    """Whether the first column is R's row names. Those are distinct, and either quoted or counted from 1."""
    firsts = [cells[0].strip() for _, cells in data]
    named = len(set(firsts)) == len(firsts) and all(line in quoted for line, _ in data)
    return (named or firsts[:5] == ["1", "2", "3", "4", "5"]) and any(cells[-1].strip() for _, cells in data)


def _report(intake: Intake, unit: str, header: FileRow | None, skipped: list[FileRow]) -> None:
    if header is None and intake.options.header_row is None:
        fix = "" if intake.options.columns else " Name the columns with `columns`."
        intake.warn(
            "no_header",
            f"The first {unit} looks like data, not names, and was kept.{fix} If it holds names, give `header_row`.",
        )
    if skipped:
        names = f"The names were taken from {unit} {header.line}. " if header else ""
        intake.warn(
            "rows_above_data",
            f"{names}Left out above the data: {places(unit, [record.line for record in skipped])}, starting"
            f" {shown(filled(skipped[0].cells)[0])}. To change that, give `header_row` or `first_row`.",
        )
