"""SAS, Stata and SPSS files, which pyreadstat reads. A damaged one can crash it, so only a child process does."""

import csv
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from whytree.service.datasets.formats.staging import Intake, Staged, no_rows, read_csv_sql, write_cells
from whytree.service.datasets.formats.variables import Variable
from whytree.service.kit.errors import Invalid

_CELLS_A_READ = 4_000_000
_TRANSPORT_RECORD = 80  # bytes
_PROGRAM_NAMES = {"sas": "SAS", "stata": "Stata", "spss": "SPSS"}


class StatisticalFormat(NamedTuple):
    """One kind of file that pyreadstat reads."""

    program: str  # also the data set's `format`
    reader: str  # pyreadstat's function
    signature: bytes  # a pattern for the file's first bytes


_TRANSPORT = StatisticalFormat("sas", "read_xport", rb"HEADER RECORD\*{7}LIB")
_FORMATS = (
    _TRANSPORT,
    StatisticalFormat("sas", "read_sas7bdat", rb"\0{12}\xc2\xea\x81\x60"),
    StatisticalFormat("stata", "read_dta", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),  # the second until Stata 12
    StatisticalFormat("spss", "read_sav", rb"\$FL[23]"),
)


def statistical_format(start: bytes) -> StatisticalFormat | None:
    """The format of a file that starts with these bytes, if it is one of these programs'."""
    return next((format for format in _FORMATS if re.match(format.signature, start)), None)


def stage_statistical(intake: Intake, path: Path, format: StatisticalFormat) -> Staged:
    """Store the cells of a SAS, Stata or SPSS file, with what it declares of each column."""
    if format is _TRANSPORT:
        _check_transport(path)
    _, metadata = _read(intake, path, format, metadataonly=True)
    names = metadata.column_names
    intake.check_columns(len(names))
    intake.check_rows(metadata.number_rows or 0)
    if not names or not all(names):
        raise _damaged(format)
    variables = [Variable(intake, format.program, metadata, name) for name in names]
    table = intake.engine.folder / "tidy.csv"
    rows = longest = 0
    with table.open("w", encoding="utf-8", newline="") as file:
        write = csv.writer(file, quoting=csv.QUOTE_ALL).writerow
        write(["cells"])  # DuckDB takes the first line break, even a quoted one, for the end of every row
        for columns in _blocks(intake, path, format, len(names)):
            cells = [variable.cells(values) for variable, values in zip(variables, columns, strict=True)]
            longest = max(longest, *map(write, zip(*cells, strict=True)))
            rows += len(columns[0])
            intake.check_rows(rows)
            intake.check_unpacked(rows * len(names))
    if rows < (metadata.number_rows or 0):
        raise _damaged(format)
    if not rows:
        raise no_rows()
    for variable in variables:
        variable.warn()
    source = read_csv_sql(table, len(names), skip=1, max_line_size=max(2**21, 4 * longest))
    stored = write_cells(intake, source, [variable.source(f"f{at}") for at, variable in enumerate(variables)])
    declared = {at: variable.declared() for at, variable in enumerate(variables)}
    return Staged(format.program, stored, names, len(names), lambda row: f"row {row + 1}", declared=declared)


def _blocks(intake: Intake, path: Path, format: StatisticalFormat, width: int) -> Iterator[list[list[Any]]]:
    """The values by column, in as many rows at a time as memory easily holds."""
    size = max(1, _CELLS_A_READ // width)
    start = 0
    while True:
        values, _ = _read(intake, path, format, row_offset=start, row_limit=size)
        columns = list(values.values())
        if len(columns) != width:
            raise _damaged(format)
        if columns[0]:
            yield columns
        if len(columns[0]) < size:
            return
        start += size


def _read(intake: Intake, path: Path, format: StatisticalFormat, **options: Any) -> tuple[dict[str, Any], Any]:
    import pyreadstat  # no server process needs it

    if format is not _TRANSPORT:
        options["user_missing"] = True
    read = getattr(pyreadstat, format.reader)
    with _clear_errors(format):
        return read(
            path, output_format="dict", disable_datetime_conversion=True, encoding=intake.options.encoding, **options
        )


@contextmanager
def _clear_errors(format: StatisticalFormat) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # damage shows as the library's own errors, and as many of Python's
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            detail = (
                f"The {_PROGRAM_NAMES[format.program]} file's text is not in the encoding that was expected. Give"
                " `encoding`, such as cp1252. If that does not help, the file is damaged."
            )
            raise Invalid("bad_encoding", detail, "encoding") from None
        raise _damaged(format) from None


def _check_transport(path: Path) -> None:
    """Refuse a transport file that is cut short, or has a second table, which pyreadstat would take for more rows."""
    if path.stat().st_size % _TRANSPORT_RECORD:
        raise _damaged(_TRANSPORT)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        member = b"HEADER RECORD*******MEMB"
        if content.find(member) != content.rfind(member):
            detail = "The SAS transport file holds several tables. Export the one that you want by itself."
            raise Invalid("unsupported_format", detail, "file")


def _damaged(format: StatisticalFormat) -> Invalid:
    program = _PROGRAM_NAMES[format.program]
    detail = f"The {program} file is damaged, cut short or encrypted. Save it again in {program}, or export it as CSV."
    return Invalid("damaged_file", detail, "file")
