"""Excel workbooks. A formula gives the value that was last saved with it."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import chain, islice
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from whytree.core.schema.columns import plain_number
from whytree.service.datasets.formats.grid import StoredNumber, stage_grid
from whytree.service.datasets.formats.layout import HEAD_ROWS, find_layout
from whytree.service.datasets.formats.percentages import percent_columns
from whytree.service.datasets.formats.shape import FileRow
from whytree.service.datasets.formats.staging import Intake, Staged, no_rows, past_limit
from whytree.service.kit.errors import Invalid, Problem, TooLarge, suggestion

_ROWS_OF_FORMATS = 500


def stage_workbook(intake: Intake, path: Path, *, is_zipped: bool) -> Staged:
    """Store the cells of one sheet of a workbook.

    `is_zipped` goes by the file's first bytes. An .xls may hold a zipped theme, which passes for an archive.
    """
    _check_size(intake, path, is_zipped)
    try:
        with path.open("rb") as file:
            sheet = _choose_sheet(intake, CalamineWorkbook.from_filelike(file))
    except CalamineError as error:
        raise _why_unreadable(intake, path, error) from None
    records = _records(sheet)
    head = list(islice(records, HEAD_ROWS))
    layout = find_layout(intake, head, "row")
    body = (record for record in chain(head, records) if record.line >= layout.first_line)
    cells, starts = stage_grid(intake, body, layout, "row", has_numbers=True)
    shown = percent_columns(path, is_zipped, sheet.name, range(starts[0] - 1, starts[:_ROWS_OF_FORMATS][-1]))
    if shown is None:
        message = (
            "The workbook's number formats could not be read, so no column is known to hold percentages. A cell shown"
            " as 13.5% was read as the plain number 0.135, and a request must send it so. To have the formats read,"
            " save the workbook again as .xlsx."
        )
        intake.warn("formats_unread", message)
    percents = {column - (sheet.start or (0, 0))[1] for column in shown or ()}
    return Staged("excel", cells, layout.names, layout.width, lambda row: f"row {starts[row]}", None, percents)


def _why_unreadable(intake: Intake, path: Path, error: CalamineError) -> Problem:
    if "Cell limit" in str(error):
        detail = "A sheet spans more than 100,000,000 cells, which is the limit. Delete any cells far from the table."
        return TooLarge("sheet_too_large", detail, "file")
    for name in ("book.xls", "book.xlsx"):  # calamine reports a password only when a name tells it the format
        (link := intake.engine.folder / name).symlink_to(path)
        with suppress(CalamineError):
            try:
                CalamineWorkbook.from_path(link)
            except PasswordError:
                detail = "The workbook is password-protected. Save a copy without a password, and send that."
                return Invalid("protected_workbook", detail, "file")
    return _damaged()


def _damaged() -> Invalid:
    detail = (
        "The file is a damaged workbook, or another kind of document."
        " Open it in Excel and save it again as .xlsx or CSV."
    )
    return Invalid("damaged_workbook", detail, "file")


def _check_size(intake: Intake, path: Path, is_zipped: bool) -> None:
    size = path.stat().st_size
    if is_zipped:
        try:
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            raise _damaged() from None
        if not any(member.filename.startswith(("xl/", "xl\\", "content.xml")) for member in members):
            detail = (
                "The file is a document, or a ZIP archive of several files. Unpack it and send the table inside,"
                " which may be gzipped."
            )
            raise Invalid("unsupported_format", detail, "file")
        size = sum(member.file_size for member in members)
    intake.check_unpacked(size)
    if size > intake.settings.max_workbook_bytes:
        raise past_limit("The workbook unpacks to more than {:,} bytes", intake.settings, "max_workbook_bytes")


def _choose_sheet(intake: Intake, workbook: CalamineWorkbook) -> CalamineSheet:
    names, wanted = workbook.sheet_names, intake.options.sheet
    if wanted is not None:
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        if wanted not in names and wanted not in by_position:
            raise Invalid(
                "unknown_sheet", f"The workbook has no sheet {wanted!r}. {suggestion(wanted, names)}", "sheet"
            )
        return workbook.get_sheet_by_name(wanted if wanted in names else by_position[wanted])
    visible = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    # A cover page or a data dictionary often comes first, and the data is the largest sheet.
    sheet = max(map(workbook.get_sheet_by_name, visible), key=lambda sheet: sheet.height * sheet.width, default=None)
    if sheet is None:
        raise no_rows()
    if others := [name for name in names if name != sheet.name]:
        listed = ", ".join(map(repr, others[:10]))
        intake.warn(
            "sheet", f"The largest visible sheet, {sheet.name!r}, was read, and not {listed}. To choose, give `sheet`."
        )
    return sheet


def _records(sheet: CalamineSheet) -> Iterator[FileRow]:
    if sheet.start is not None:
        for line, row in enumerate(sheet.iter_rows(), 1):
            yield FileRow(line, [cell if type(cell) is str else _text(cell) for cell in row])


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return StoredNumber(plain_number(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)
