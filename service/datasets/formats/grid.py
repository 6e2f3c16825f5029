"""An untidy table, row by row: for sheets, and for text that is not one regular row a line."""

import csv
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from whytree.core.schema.reading import shown
from whytree.service.datasets.formats.layout import TableLayout, places
from whytree.service.datasets.formats.shape import TOTAL_LABELS, FileRow, filled
from whytree.service.datasets.formats.staging import CellSql, Intake, no_rows, read_csv_sql, split_text, write_cells
from whytree.service.datasets.storage.cells import Cells
from whytree.service.kit.errors import Invalid

TAIL_ROWS = 50
_KEEP_THEM = "To keep such rows, give `footer_rows=0`."
_REPORTS = {
    "empty_rows": "Left out as empty: {places}.",
    "repeated_header": "Left out as the names again: {places}.",
    "notes_in_data": "Left out as a note or subtotal: {places}, starting {text}. " + _KEEP_THEM,
    "rows_below_data": "Left out below the data: {places}, starting {text}. To change that, give `footer_rows`.",
    "short_rows": "Too few fields on {places}. The absent ones, taken to be the last, were read as missing.",
}


class StoredNumber(str):
    """A sheet's cell that holds a number, not text, so that no decimal mark is in doubt."""


@dataclass
class _Tally:
    count: int = 0
    lines: list[int] = field(default_factory=list)
    text: str = ""

    def add(self, record: FileRow) -> None:
        self.count += 1
        if self.count <= 5:
            self.lines.append(record.line)
            self.text = self.text or next(iter(filled(record.cells)), "")


def stage_grid(
    intake: Intake, records: Iterable[FileRow], layout: TableLayout, unit: str, *, has_numbers: bool = False
) -> tuple[Cells, "array[int]"]:
    """The cells of `records`, which start at the first row of data, and the line of each row that was kept."""
    tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
    lines = array("q")
    longest = 0
    path = intake.engine.folder / "tidy.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        write = csv.writer(file, quoting=csv.QUOTE_ALL).writerow
        write(["cells"])  # DuckDB takes the first line break, even a quoted one, for the end of every row
        for record in _data_rows(intake, records, layout, tallies):
            cells = record.cells if len(record.cells) == layout.width else _fitted(record, layout, unit, tallies)
            if has_numbers:
                cells = [*cells, "".join("n" if type(cell) is StoredNumber else "t" for cell in cells)]
            longest = max(longest, write(cells))
            lines.append(record.line)
            intake.check_rows(len(lines))
    if not lines:
        raise no_rows()
    for code, tally in tallies.items():
        if tally.count:
            intake.warn(
                code, _REPORTS[code].format(places=places(unit, tally.lines, tally.count), text=shown(str(tally.text)))
            )
    columns = [_column(layout, position, has_numbers) for position in range(layout.width)]
    source = read_csv_sql(path, layout.width + has_numbers, skip=1, max_line_size=max(2**21, 4 * longest))
    stored = write_cells(intake, source, columns)
    if stored.rows != len(lines):
        raise RuntimeError(f"{len(lines)} rows were tidied, but {stored.rows} were stored")
    return stored, lines


def _column(layout: TableLayout, position: int, has_numbers: bool) -> CellSql:
    cell = f"f{position}"
    if has_numbers:
        return CellSql(cell, f"CASE WHEN f{layout.width}[{position + 1}] = 'n' THEN {cell}::DOUBLE END")
    return split_text(cell, layout.sample_of(position))


def _data_rows(
    intake: Intake, records: Iterable[FileRow], layout: TableLayout, tallies: dict[str, _Tally]
) -> Iterator[FileRow]:
    footer_rows = intake.options.footer_rows
    tail: deque[FileRow] = deque()
    names = [name.strip() for name in layout.names or ()]

    def is_data(record: FileRow) -> bool:
        cells = record.cells
        first = cells[0].strip()
        if names and first.lstrip("\ufeff") == names[0] and [cell.strip() for cell in cells[1:]] == names[1:]:
            tallies["repeated_header"].add(record)
            return False
        is_filled = len(cells) > 1 and first and cells[1] and cells[-1]
        regular = is_filled and first not in TOTAL_LABELS and first[0] != "#"
        if not regular and footer_rows is None and layout.shape.is_note(cells):
            tallies["notes_in_data"].add(record)
            return False
        return True

    for record in _without_empty(records, tallies["empty_rows"]):
        tail.append(record)
        if len(tail) > (footer_rows or TAIL_ROWS) and is_data(oldest := tail.popleft()):
            yield oldest
    last = list(tail)
    end = max(0, len(last) - (layout.shape.footer(last) if footer_rows is None else footer_rows))
    yield from filter(is_data, last[:end])
    for record in last[end:]:
        tallies["rows_below_data"].add(record)


def _without_empty(records: Iterable[FileRow], empty: _Tally) -> Iterator[FileRow]:
    """The rows that hold something. Empty rows after the last such are not worth a word, and so are not tallied."""
    reported = 0
    for record in records:
        if any(map(str.strip, record.cells)):
            reported = empty.count
            yield record
        else:
            empty.add(record)
    empty.count = reported
    del empty.lines[reported:]


def _fitted(record: FileRow, layout: TableLayout, unit: str, tallies: dict[str, _Tally]) -> list[str]:
    cells = record.cells
    width = layout.width
    if len(cells) < width:
        if layout.names is None or filled(layout.names[len(cells) :]):
            tallies["short_rows"].add(record)
        return cells + [""] * (width - len(cells))
    # An empty extra field is harmless only where every row ends so. Elsewhere the row has slipped by a column.
    if len(cells) > layout.shape.width or filled(cells[width:]):
        raise Invalid(
            "too_many_fields",
            f"{unit.capitalize()} {record.line} has {len(cells)} fields, but the table has {width} columns. Put quotes"
            " round a value that holds the delimiter,"
            " give `delimiter` or `header_row` if they were guessed wrongly, or give `columns` if a name is lacking.",
            "file",
        )
    return cells[:width]
