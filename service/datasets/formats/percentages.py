"""Which columns of a sheet are formatted as percentages. Calamine, which reads the cells, gives no formats."""

import io
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # a percent sign in these is only shown, and scales nothing


def percent_columns(path: Path, is_zipped: bool, sheet: str, rows: range) -> set[int] | None:
    """The columns, from 0 for A, in which some number of `rows`, from 0, is shown as a percentage.

    None if the formats cannot be read, as in .xlsb and .ods files, or where the styles are damaged.
    """
    try:
        formats = set((_xlsx_formats if is_zipped else _xls_formats)(path, sheet, rows))
    except Exception:  # the readers raise many kinds, and the cells have been read without them
        return None
    return {column for column, format in formats if "%" in _LITERALS.sub("", format)}


def _xlsx_formats(path: Path, sheet: str, rows: range) -> Iterator[tuple[int, str]]:
    import openpyxl  # slow to import, and no server process needs it

    with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
        book[sheet].reset_dimensions()  # some programs write a wrong size
        for row in book[sheet].iter_rows(min_row=rows.start + 1, max_row=rows.stop):
            yield from ((at, cell.number_format) for at, cell in enumerate(row) if type(cell.value) in (int, float))


def _xls_formats(path: Path, sheet: str, rows: range) -> Iterator[tuple[int, str]]:
    import xlrd

    with xlrd.open_workbook(path, formatting_info=True, on_demand=True, logfile=io.StringIO()) as book:
        cells = book.sheet_by_name(sheet)
        for row in rows:
            for at, cell in enumerate(cells.row(row)):
                if cell.ctype == xlrd.XL_CELL_NUMBER:
                    yield at, book.format_map[book.xf_list[cell.xf_index].format_key].format_str or ""
