"""What every format's reader shares: its inputs, its result, its limits, and the writing of the cells."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import duckdb

from whytree.core.kit.feedback import Notice
from whytree.service.datasets.schemas import UploadOptions
from whytree.service.datasets.storage.cells import Cells, stored_names
from whytree.service.datasets.storage.engine import Engine, literal
from whytree.service.kit.errors import Invalid, TooLarge
from whytree.service.kit.settings import Settings

CELLS_FILE = "cells.parquet"
_CELLS_A_ROW_GROUP = 2**22
_shows_point = re.compile(r"(?!-?[1-9][0-9]{0,2}\.[0-9]{3}$)-?[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?").fullmatch
_is_plain_or_empty = re.compile(r"(-?([0-9]*\.)?[0-9]+([eE][-+]?[0-9]+)?)?").fullmatch
_FORMAT_OPTIONS = {
    "delimiter": ("csv",),
    "encoding": ("csv", "json", "sas", "stata", "spss"),
    "sheet": ("excel",),
    "header_row": ("csv", "excel"),
    "first_row": ("csv", "excel"),
    "footer_rows": ("csv", "excel"),
}


@dataclass(frozen=True)
class Intake:
    """One upload while it is read."""

    engine: Engine
    options: UploadOptions
    settings: Settings
    warnings: list[Notice] = field(default_factory=list)

    def warn(self, code: str, message: str, column: str | None = None) -> None:
        self.warnings.append(Notice(code, message, column))

    def check_options_suit(self, format: str) -> None:
        for option, formats in _FORMAT_OPTIONS.items():
            if getattr(self.options, option) is not None and format not in formats:
                detail = f"`{option}` does not apply to this file, whose format is {format}. Leave it out."
                raise Invalid("option_does_not_apply", detail, option)

    def check_rows(self, rows: int) -> None:
        if rows > self.settings.max_dataset_rows:
            raise past_limit("The file has more than {:,} rows", self.settings, "max_dataset_rows")

    def check_columns(self, columns: int) -> None:
        if columns > self.settings.max_dataset_columns:
            raise past_limit("The file has more than {:,} columns", self.settings, "max_dataset_columns")

    def check_unpacked(self, size: int) -> None:
        if size > self.settings.max_upload_bytes:
            raise past_limit("The file unpacks to more than {:,} bytes", self.settings, "max_upload_bytes")

    def cell_too_long(self, where: str) -> TooLarge:
        where = where.replace("{", "{{").replace("}", "}}")
        return past_limit(f"A cell {where} has more than {{:,}} characters", self.settings, "max_cell_length")


def past_limit(sentence: str, settings: Settings, setting: str) -> TooLarge:
    """The error for a file that passes the limit `setting`. `sentence` has a place for the limit's value."""
    detail = (
        f"{sentence.format(getattr(settings, setting))}, which is the limit. Send less,"
        f" or raise WHYTREE_{setting.upper()}."
    )
    return TooLarge(setting.replace("max_", "past_limit_on_"), detail, "file")


def no_rows() -> Invalid:
    """The error for a file with no data."""
    return Invalid(
        "empty_file", "The file has no rows of data. Send a table with at least one row under its names.", "file"
    )


class Declared(NamedTuple):
    """What a file itself says of a column, as those of statistical programs do."""

    label: str | None = None  # its name in a person's words
    is_categorical: bool = False
    markers: tuple[str, ...] = ()  # the values that mean missing


@dataclass(frozen=True)
class Staged:
    """A table whose cells are in a Parquet file."""

    format: str
    cells: Cells
    names: Sequence[str] | None  # as written, one for each column; None if the file gives none
    width: int
    place: Callable[[int], str]  # where a row, counted from 0, is in the file: "line 7"
    delimiter: str | None = None
    percent_columns: Collection[int] = ()  # those of a sheet that show 0.135 as 13.5%
    declared: Mapping[int, Declared] = field(default_factory=dict)  # by position


class CellSql(NamedTuple):
    """SQL for a column's cell. It is stored as a number where that is finite and `exact` holds, and else as text."""

    text: str
    number: str | None = None
    exact: str = "true"  # of the cell's `{text}` and `{number}`
    presumed: bool = False  # every cell is taken for a number, which is quicker than checking each


class NotAllNumbers(Exception):
    """A column that was presumed to hold only finite numbers holds something else."""


def split_text(
    text: str, sample: Sequence[str] | None, *, padded: bool = False, false_numbers: bool = True, presume: bool = False
) -> CellSql:
    """A cell of text, which is stored as a number only where that loses nothing.

    `sample` is the column's first cells. It only chooses the test that is likely to pass, since a cell that is
    kept as text is still read rightly, if more slowly. `false_numbers` says whether any cell may hold `_` or `+-`.
    With `presume`, `write_cells` raises `NotAllNumbers` if later cells are unlike the sample's.
    With no `sample`, every cell stays text.
    """
    if sample is None:
        return CellSql(text)
    if padded or any(cell != cell.strip(" ") for cell in sample):
        text = f"nullif(trim({text}, ' '), '')"
    distinct = {cell.strip() for cell in sample}
    # Once a column has shown a decimal point, 1.500 is not fifteen hundred and 01.5 is not a code.
    if sum(bool(_shows_point(cell)) for cell in distinct) > 20:
        if presume and not false_numbers and all(map(_is_plain_or_empty, distinct)):
            return CellSql(text, f"{text}::DOUBLE", presumed=True)
        exact = "{text} >= '-' AND NOT contains({text}, '_')" if false_numbers else "true"
        return CellSql(text, f"try_cast({text} AS DOUBLE)", exact)
    if not any(distinct) or sum(cell.lstrip("-").isdecimal() for cell in distinct) > len(distinct) / 2:
        return CellSql(text, f"try_cast({text} AS BIGINT)", "strlen({text}) <= 15 AND {number}::VARCHAR = {text}")
    return CellSql(text)


def write_cells(intake: Intake, table: str, columns: Sequence[CellSql]) -> Cells:
    """Store each row of the SQL `table`."""
    engine = intake.engine
    parsed = []
    stored = []
    presuming = any(column.presumed for column in columns)
    for position, (text, number, exact, presumed) in enumerate(columns):
        # Each is named first, since DuckDB would work it out again in every branch of a CASE.
        as_text = f"text{position}"
        as_number = f"number{position}"
        numbers, texts = stored_names(position)
        parsed.append(f"{text} AS {as_text}, {number or 'NULL'} AS {as_number}")
        if presumed:
            stored.append(f"{as_number} AS {numbers}")
        elif number:
            is_number = f"isfinite({as_number}) AND {exact.format(text=as_text, number=as_number)}"
            stored.append(f"CASE WHEN {is_number} THEN {as_number}::DOUBLE END AS {numbers}")
            stored.append(f"CASE WHEN {numbers} IS NULL THEN {as_text} END AS {texts}")
        else:
            stored.append(f"{as_text} AS {texts}")
    path = engine.folder / CELLS_FILE
    path.unlink(missing_ok=True)  # an earlier attempt's, which may be being stored
    rows_a_group = min(122_880, max(2048, _CELLS_A_ROW_GROUP // len(columns)))
    try:
        engine.run(
            f"COPY (SELECT {', '.join(stored)} FROM (SELECT {', '.join(parsed)} FROM {table})) TO {literal(path)}"
            f" (FORMAT parquet, COMPRESSION snappy, ROW_GROUP_SIZE {rows_a_group}, DICTIONARY_SIZE_LIMIT 4096,"
            " WRITE_BLOOM_FILTER false)"
        )
    except duckdb.ConversionException:
        if not presuming:
            raise
        raise NotAllNumbers from None
    if presuming and not _all_finite(engine, path):
        raise NotAllNumbers
    return Cells(engine, path)


def _all_finite(engine: Engine, path: Path) -> bool:
    """Whether every stored number is finite. DuckDB leaves any other bound out of a Parquet file's statistics."""
    return not engine.run(
        f"SELECT 1 FROM parquet_metadata({literal(path)}) WHERE type = 'DOUBLE' AND stats_null_count < num_values"
        " AND (stats_min_value IS NULL OR stats_max_value IS NULL) LIMIT 1"
    )


def read_csv_sql(path: Path, width: int, **options: object) -> str:
    """SQL that reads every field as text, named f0, f1 and so on.

    Nothing is sniffed, and an irregular row is an error.
    """
    fields = ", ".join(f"f{position}: 'VARCHAR'" for position in range(width))
    given = ", ".join(f"{name} = {literal(value)}" for name, value in options.items())
    return (
        f"read_csv({literal(path)}, auto_detect = false, header = false, columns = {{{fields}}}, quote = '\"',"
        f" escape = '\"', strict_mode = true, compression = 'none', hive_partitioning = false, {given})"
    )
