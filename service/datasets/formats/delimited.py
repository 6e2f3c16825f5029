"""CSV and its relatives.

A regular file, with one row a line from its first row of data to its end, goes straight through DuckDB. Any
sign of irregularity sends the file through `grid` first, which is slower and can name the line.
"""

import csv
import re
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from whytree.service.datasets.formats.grid import TAIL_ROWS, stage_grid
from whytree.service.datasets.formats.layout import TableLayout, find_layout
from whytree.service.datasets.formats.shape import TOTAL_LABELS, TOTAL_WORDS, FileRow, filled, looks_typed
from whytree.service.datasets.formats.staging import (
    Intake,
    NotAllNumbers,
    Staged,
    read_csv_sql,
    split_text,
    write_cells,
)
from whytree.service.datasets.formats.text import not_text
from whytree.service.datasets.formats.text_lines import (
    DELIMITERS,
    delimiter_score,
    guess_delimiter,
    head_of,
    lines_of,
    sample_rows,
    split_rows,
)
from whytree.service.datasets.storage.cells import Cells
from whytree.service.datasets.storage.engine import literal
from whytree.service.kit.errors import Invalid

_BLOCK_BYTES = _TAIL_BYTES = 2**20
_ESCAPE = re.compile(r'\\(["\\])')
_WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))  # all that `str.strip` removes
_BLANK = f"[{_WHITE_SPACE}]"
# Of a row whose cells are joined by \x01: it is empty, its first text speaks of a total, or its only text is prose.
_EMPTY_CELLS = f"[\x01{_WHITE_SPACE}]*"
_TOTAL = f"[^\x01]*({TOTAL_WORDS}).*|sum:?{_BLANK}*\x01.*"
_PROSE = f"(#|[^\x01]*[^\x01 ] )[^\x01]*{_EMPTY_CELLS}"
_MAY_BE_NOTE = f"(?is){_EMPTY_CELLS}(|{_TOTAL}|{_PROSE})"
_wholly_quoted = re.compile(r'"((?:[^"]|"")*+)"[,;]*(\r?\n?)').fullmatch


class _Scan(NamedTuple):
    line_feeds: int
    last_false_number: int  # the last line with `_` or `+-`: DuckDB takes 1_000 and +-1 for numbers


def stage_delimited(intake: Intake, path: Path) -> Staged:
    """Store the cells of a delimited text file.

    A backslash escapes a quote only in a file that cannot be read otherwise, since "C:\\" is sound CSV.
    """
    path = _without_line_quotes(intake, path)
    earlier = len(intake.warnings)
    try:
        return _stage(intake, path)
    except Invalid as problem:
        if problem.code != "bad_quote" or not any('\\"' in line for line in lines_of(path)):
            raise
    del intake.warnings[earlier:]
    intake.warn("backslash_quotes", 'A backslash was read as an escape: \\" is a quote, and \\\\ one backslash.')
    unescaped = intake.engine.folder / "unescaped"
    with unescaped.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_ESCAPE.sub(lambda mark: '""' if mark[1] == '"' else mark[1], line) for line in lines_of(path))
    return _stage(intake, unescaped)


def _without_line_quotes(intake: Intake, path: Path) -> Path:
    """A copy of a file whose lines were each quoted as one value, with those quotes taken off. Otherwise `path`.

    A spreadsheet saves a table so after opening it with the wrong delimiter. It may quote only the lines that need it.
    """
    skipped = max(0, (intake.options.header_row or 0) - 1)
    head = [line for line in head_of(path)[skipped:200] if line.strip()]
    if len(intake.options.columns) == 1 or not any(map(_wholly_quoted, head[1:])):
        return path
    bare = list(map(_unquoted, head))
    delimiter = intake.options.delimiter or max(DELIMITERS, key=lambda mark: delimiter_score(sample_rows(bare, mark)))

    def width_of(line: str) -> int:
        return len(next(csv.reader([line], delimiter=delimiter), []))

    width = width_of(bare[0])
    fitting = [line for line in head if width_of(_unquoted(line)) == width]
    if width < 2 or len(fitting) < 0.9 * len(head) or not any(map(_wholly_quoted, fitting[1:])):
        return path
    if all(width_of(line) == width for line in fitting):  # a value and then empty cells, as in "Smith, J",
        return path
    message = (
        "Whole lines were inside quotes, as when a spreadsheet has opened a table as one column. The quotes were taken"
        " off. If the file does have one column, name it with `columns`."
    )
    intake.warn("lines_unquoted", message)
    copy = intake.engine.folder / "unquoted"
    with copy.open("w", encoding="utf-8", newline="") as file:
        for line in lines_of(path):
            inner = _unquoted(line)
            file.write(inner if inner != line and width_of(inner) == width else line)
    return copy


def _unquoted(line: str) -> str:
    quoted = _wholly_quoted(line)
    return quoted[1].replace('""', '"') + quoted[2] if quoted else line


def _warn_of_one_column(intake: Intake, layout: TableLayout) -> None:
    """Say so if a table's only column seems to hold several, which quotes or the wrong delimiter kept together."""
    texts = [cells[0] for cells in layout.sample[:200] if not looks_typed(cells[0].strip())]
    for mark, name in DELIMITERS.items():
        counts = Counter(text.count(mark) for text in texts)
        if any(count and rows > max(1, 0.9 * len(layout.sample[:200])) for count, rows in counts.items()):
            message = (
                f"The table was read as one column, but its values all hold equally many {name}. If those part columns,"
                " remove any quotes round whole lines, or give `delimiter` or `header_row`."
            )
            intake.warn("one_column", message)
            return


def _stage(intake: Intake, path: Path) -> Staged:
    scan = _scan(path)
    head = head_of(path)
    delimiter = intake.options.delimiter or guess_delimiter(intake, head)
    skipped = max(0, (intake.options.header_row or 0) - 1)  # a quote in a title must not swallow the names
    records = [
        *(FileRow(line, [title]) for line, title in enumerate(head[:skipped], 1)),
        *split_rows(head[skipped:], delimiter, skipped + 1),
    ]
    quoted = {number for number, line in enumerate(head, 1) if line.startswith('"')}
    layout = find_layout(intake, [record for record in records if not _declared(record.cells)], "line", quoted)
    if layout.width == 1 and not intake.options.columns:
        _warn_of_one_column(intake, layout)
    padded = sum(f"{delimiter} " in line for line in head) > len(head) / 2
    # DuckDB and `grid` take a quote after several spaces differently.
    aligned = any('  "' in line for line in head)
    if not aligned and (cells := _stage_regular(intake, path, scan, delimiter, layout, padded)):
        return Staged(
            "csv", cells, layout.names, layout.width, lambda row: f"line {layout.first_line + row}", delimiter
        )
    with closing(lines_of(path)) as lines:
        body = split_rows(islice(lines, layout.first_line - 1, None), delimiter, layout.first_line, strict=True)
        cells, starts = stage_grid(intake, body, layout, "line")
    return Staged("csv", cells, layout.names, layout.width, lambda row: f"line {starts[row]}", delimiter)


def _scan(path: Path) -> _Scan:
    line_feeds = last_false_number = 0
    buffer = bytearray(_BLOCK_BYTES)  # new memory for each block would cost more than the search
    with path.open("rb") as file:
        while size := file.readinto(buffer):
            block = buffer if size == len(buffer) else buffer[:size]
            if b"\0" in block:
                line = line_feeds + block.count(b"\n", 0, block.index(b"\0")) + 1
                raise not_text(f"Line {line:,} holds a NUL character, so it is not text.")
            ends = np.frombuffer(block, np.uint8) == ord("\n")
            # One byte is far quicker to seek than two. After a last plus, the next block may start with a minus.
            if (at := max(block.rfind(b"_"), (block + b"-").rfind(b"+-") if b"+" in block else -1)) >= 0:
                last_false_number = line_feeds + int(np.count_nonzero(ends[:at])) + 1
            line_feeds += int(np.count_nonzero(ends))
    return _Scan(line_feeds, last_false_number)


def _declared(cells: list[str]) -> bool:
    """Whether a row is Excel's way of naming the delimiter: a first line such as sep=;"""
    return len(cells) <= 2 and filled(cells) == ["sep="]


def _stage_regular(
    intake: Intake, path: Path, scan: _Scan, delimiter: str, layout: TableLayout, padded: bool
) -> Cells | None:
    """Store a regular file's cells through DuckDB. None if the file turns out not to be regular."""
    tail, after_last = _tail(path, delimiter)
    rows = scan.line_feeds - after_last + 1 - (layout.first_line - 1)
    if (
        rows <= 0
        or intake.options.footer_rows
        or layout.shape.footer(tail)
        or layout.shape.width != layout.width
        or not delimiter.isascii()
        or delimiter == " "
    ):
        return None
    source = read_csv_sql(path, layout.width, delim=delimiter, skip=layout.first_line - 1)
    source += f" WHERE CASE WHEN {_irregular(layout)} THEN error('irregular') ELSE true END"
    if rows > (most := intake.settings.max_dataset_rows):
        source += f" LIMIT {most + 1}"
    split = partial(split_text, padded=padded, false_numbers=scan.last_false_number >= layout.first_line)

    def write(presume: bool) -> Cells:
        columns = [split(f"f{at}", layout.sample_of(at), presume=presume) for at in range(layout.width)]
        return write_cells(intake, source, columns)

    try:
        try:
            cells = write(presume=True)
        except NotAllNumbers:
            cells = write(presume=False)
    except duckdb.InvalidInputException:
        return None
    intake.check_rows(cells.rows)
    return cells if cells.rows == rows else None


def _irregular(layout: TableLayout) -> str:
    """SQL that is true of every row that `grid` might leave out. Cheap tests come first, and rule out most rows."""
    cells = [f"f{position}" for position in range(layout.width)]
    labels = "|".join(map(re.escape, sorted(TOTAL_LABELS)))
    starts_with_total = f"f0 >= 'G' AND regexp_full_match(f0, {literal(f'({labels}){_BLANK}*')})"
    gaps = [f"{cell} IS NULL OR {cell} < '!'" for cell in (*cells[:2], cells[-1])]
    may_be_sparse = " OR ".join([*gaps, "f0 > '~'", "starts_with(f0, '#')"])
    is_note = f"regexp_full_match(concat_ws(chr(1), {', '.join(cells)}), {literal(_MAY_BE_NOTE)})"

    repeats_names = "false"
    if layout.names:
        ends = [(cells[0], layout.names[0].strip()), (cells[-1], layout.names[-1].strip())]
        holds = [f"contains(coalesce({cell}, ''), {literal(name)})" for cell, name in ends]
        is_name = f"trim(coalesce({cells[-1]}, ''), {literal(_WHITE_SPACE)}) = {literal(ends[-1][1])}"
        repeats_names = " AND ".join([*holds, is_name])
    return f"({repeats_names}) OR CASE WHEN {may_be_sparse} THEN {is_note} ELSE {starts_with_total} END"


def _tail(path: Path, delimiter: str) -> tuple[list[FileRow], int]:
    """The last rows that are not empty, and how many line feeds follow them."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        end = file.read().decode(errors="replace")
    body = end.rstrip("\r\n")
    lines = re.split("\r\n|\r|\n", body)[1:][-TAIL_ROWS:]
    return [record for record in split_rows(lines, delimiter) if filled(record.cells)], end.count("\n", len(body))
