"""Describing each column of an upload: how it is to be read, and a summary of its values."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.schema.columns import Column
from whytree.core.schema.names import names_identifier, words_of
from whytree.core.schema.reading import Reading, shown, tidy_label, unpadded
from whytree.service.datasets.columns.column_types import ColumnTypes
from whytree.service.datasets.columns.labels import merged_labels, warn_of_like_labels
from whytree.service.datasets.columns.naming import NamedColumn, name_columns
from whytree.service.datasets.columns.survey import ColumnSurvey
from whytree.service.datasets.formats.staging import Intake, Staged
from whytree.service.datasets.markers import markers_among_categories, na_is_a_code
from whytree.service.datasets.schemas import DatasetColumn, Frequency, Quantiles
from whytree.service.datasets.storage.cells import Cells, UnreadableCell
from whytree.service.kit.errors import Invalid

_COMMONEST = 10
_FEW_VALUES = 50
_LEAST_SUMMED = 6  # fewer values add up by chance
_DATE_WORDS = {"date", "dt", "d", "at", "on", "day", "dob", "born", "opened", "closed", "issued", "applied", "since"}


@dataclass(frozen=True)
class DescribedColumn:
    """A column as a data set stores it: what users are shown, how to read it, and where its cells are."""

    profile: DatasetColumn
    reading: Reading
    position: int


def describe_columns(intake: Intake, staged: Staged) -> list[DescribedColumn]:
    """Name each column, decide how to read it, and profile its values."""
    surveys = [_survey(intake, staged, column) for column in name_columns(intake, staged)]
    types = ColumnTypes(intake, staged, surveys)
    described = []
    for survey in surveys:
        type = types.by_name[survey.column.name]
        if type == "categorical":
            described.append(_describe_categories(types, survey))
        else:
            reading = types.numeric_reading(survey) if type == "numeric" else types.date_reading(survey)
            described.append(_describe_numbers_or_dates(intake, staged, survey.column, reading))
    _warn_of_idle_options(intake, staged.cells, surveys, described)
    if staged.format == "excel":
        _warn_of_blanks(intake, [each.profile.name for each in described if not each.profile.distinct])
    return described


def _warn_of_idle_options(
    intake: Intake, cells: Cells, surveys: list[ColumnSurvey], described: list[DescribedColumn]
) -> None:
    """Warn of each given marker that matches no cell.

    It is probably mistyped, and the cells that were meant are read as values.
    """

    def warn_unused(option: str, text: str, column: str | None = None) -> None:
        place = "" if column is None else f" of {column!r}"
        message = f"`{option}` gives {shown(text)}, but no cell{place} holds that, so it changed nothing."
        intake.warn("option_unused", message, column)

    everywhere = dict.fromkeys(filter(None, map(unpadded, intake.options.missing_values)))
    for marker in everywhere:
        if not any(_holds(cells, column, marker) for column in described):
            warn_unused("missing_values", marker)
    for survey, column in zip(surveys, described, strict=True):
        for marker in survey.column.markers:
            if marker not in everywhere and not _holds(cells, column, marker):
                warn_unused("missing_in", marker, column.profile.name)
    for text in intake.options.keep_values:
        if not any(text in survey.counts or text in survey.number_counts for survey in surveys):
            warn_unused("keep_values", text)


def _holds(cells: Cells, column: DescribedColumn, marker: str) -> bool:
    """Whether some cell is missing by this marker."""
    if not column.profile.missing:
        return False
    others = tuple(other for other in column.reading.missing_values if other != marker)
    encode = (lambda label: math.nan if label is None else 0.0) if column.reading.type == "categorical" else None
    try:
        values = cells.encoded(column.position, replace(column.reading, missing_values=others), encode)
    except UnreadableCell:
        return True
    return int(np.isnan(values).sum()) < column.profile.missing


def _warn_of_blanks(intake: Intake, names: list[str]) -> None:
    if names:
        message = (
            f"No row has a value in {', '.join(map(shown, names[:10]))}. If those cells hold formulas, no results were"
            " saved with them: open the workbook in a spreadsheet program, and save it."
        )
        intake.warn("no_values", message, names[0])


def _survey(intake: Intake, staged: Staged, column: NamedColumn) -> ColumnSurvey:
    texts = staged.cells.texts(column.position, 2 * intake.settings.max_categories + 1000)
    if texts.longest > (limit := intake.settings.max_cell_length):
        row = staged.cells.first_row_longer(column.position, limit)
        raise intake.cell_too_long(f"of {column.name!r}, on {staged.place(row)},")
    return ColumnSurvey(column, staged.cells, texts, intake.options.keep_values)


def _describe_numbers_or_dates(
    intake: Intake, staged: Staged, column: NamedColumn, reading: Reading
) -> DescribedColumn:
    """Describe a column of numbers or dates. Every cell is read, so that none fails later."""
    try:
        values = staged.cells.encoded(column.position, reading)
    except UnreadableCell as error:
        detail = (
            f"In the column {column.name!r}, on {staged.place(error.row)}, {error}. Correct the file,"
            " or give `missing_in` or `categorical`."
        )
        raise Invalid("stray_values", detail, "missing_in") from None
    is_row_number = len(values) >= 1000 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
    last = float(values[-1])
    values.sort()  # NaN goes last
    present = values[: np.searchsorted(values, np.nan)]
    if reading.type == "numeric" and _sums_the_rest(last, present):
        _warn_of_total(intake, staged, column.name)
    if reading.type == "numeric" and not column.numeric and _may_be_day_numbers(column.name, present):
        message = (
            f"{column.name!r} was read as numbers, but may hold dates as counts of days. 2024-01-01 is 45292 in a"
            f" spreadsheet, and 23376 in SAS or Stata. If so, give `date_in={column.name}=excel` or"
            f" `date_in={column.name}=sas`. If not, give `numeric`."
        )
        intake.warn("dates_as_numbers", message, column.name)
    distinct = int(np.count_nonzero(present[1:] != present[:-1])) + bool(len(present))
    named_so = _named_as_identifier(column) and distinct >= 0.9 * len(present) > 1 and bool((present % 1 == 0).all())
    profile = DatasetColumn(
        name=column.name,
        label=column.declared.label,
        type=reading.type,
        missing=len(values) - len(present),
        distinct=distinct,
        identifier=reading.type == "numeric" and (is_row_number or named_so),
        missing_values=list(reading.missing_values),
        unit=reading.unit,
        **(_spread(Column(column.name, reading.type), present, distinct) if distinct else {}),
    )
    return DescribedColumn(profile, reading, column.position)


def _may_be_day_numbers(name: str, ascending: Floats) -> bool:
    """Whether numbers may be a spreadsheet's days from 1920 to 2064. Amounts lie there too, so the name must fit."""
    return bool(len(ascending) and 7306 <= ascending[0] <= ascending[-1] < 60_000 and _DATE_WORDS & set(words_of(name)))


def _sums_the_rest(last: float, ascending: Floats) -> bool:
    """Whether the last value is the sum of the others, which alone marks an unlabelled total in a table of numbers."""
    if len(ascending) < _LEAST_SUMMED or last != ascending[-1] or ascending[-_LEAST_SUMMED] <= 0:
        return False
    return math.isclose((ascending[:-1] / last).sum(), 1, rel_tol=1e-6)


def _warn_of_total(intake: Intake, staged: Staged, name: str) -> None:
    in_doubt = staged.format in ("csv", "excel") and intake.options.footer_rows is None
    if in_doubt and all(warning.code != "total_kept" for warning in intake.warnings):
        message = (
            f"On {staged.place(staged.cells.rows - 1)}, {name!r} is the sum of all the rows above. That row was kept."
            " If it holds totals, remove it, or give `footer_rows`."
        )
        intake.warn("total_kept", message, name)


def _percentile(ascending: Floats, percent: int) -> float:
    """The least of the values at or below which so many percent of them lie."""
    return ascending[math.ceil(len(ascending) * percent / 100) - 1]


def _spread(column: Column, ascending: Floats, distinct: int) -> dict[str, Any]:
    size = len(ascending)
    quantiles = {name: column.decode(_percentile(ascending, int(name.lstrip("p")))) for name in Quantiles.model_fields}
    figures: dict[str, Any] = {
        "min": column.decode(ascending[0]),
        "max": column.decode(ascending[-1]),
        "quantiles": quantiles,
    }
    if column.type == "numeric":
        with np.errstate(over="ignore", invalid="ignore"):
            mean = ascending.mean()
        figures["mean"] = float(mean if np.isfinite(mean) else (ascending / size).sum())
    if distinct <= _FEW_VALUES:
        starts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
        counts = Counter(
            dict(zip(map(column.decode, ascending[starts]), np.diff(starts, append=size).tolist(), strict=True))
        )
        figures["commonest"] = [Frequency(value=value, count=count) for value, count in counts.most_common(_COMMONEST)]
    return figures


def _describe_categories(types: ColumnTypes, survey: ColumnSurvey) -> DescribedColumn:
    """Describe a column of categories."""
    column = survey.column
    intake = types.intake
    found = [text for text in markers_among_categories(survey.counts) if text not in survey.keep_values]
    if na_is_a_code(survey.counts) and "NA" not in survey.keep_values:
        message = f"In {column.name!r}, 'NA' was kept, as one of its codes. If it means missing, give `missing_in`."
        intake.warn("marker_kept", message, column.name)
    bare = Reading(type="categorical", missing_values=types.markers(survey, found), match_case=column.match_case)
    written: Counter[str] = Counter()
    for text, count in (*survey.counts.items(), *survey.number_counts.items()):
        if bare.read(text) is not None:
            written[tidy_label(text)] += count
    counts = merged_labels(intake, column, written)
    unsurveyed = survey.texts.distinct - len(survey.texts.counts)
    present = counts.total() + survey.cells.count_texts(column.position) - sum(survey.texts.counts.values())
    distinct = len(counts) + unsurveyed
    identifier = present > 1 and distinct >= 0.9 * present and (present >= 30 or _named_as_identifier(column))
    keeps_labels = not identifier and distinct <= intake.settings.max_categories
    if not keeps_labels:
        distinct = len(written) + unsurveyed
    profile = DatasetColumn(
        name=column.name,
        label=column.declared.label,
        type="categorical",
        missing=survey.cells.rows - present,
        distinct=distinct,
        identifier=identifier,
        missing_values=list(bare.missing_values),
        commonest=[Frequency(value=label, count=count) for label, count in counts.most_common(_COMMONEST)],
    )
    if keeps_labels:
        warn_of_like_labels(intake, column, counts)
    labels = tuple(sorted(counts)) if keeps_labels else ()
    return DescribedColumn(profile, replace(bare, labels=labels), column.position)


def _named_as_identifier(column: NamedColumn) -> bool:
    return column.unnamed or names_identifier(column.name)
