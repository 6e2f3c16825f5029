"""The columns' names, and the options that refer to columns by name."""

from collections.abc import Collection
from dataclasses import dataclass

from whytree.core.schema.dates import COUNTS, RESAVED_MONTHS, YEARS
from whytree.core.schema.reading import shown, unpadded
from whytree.service.datasets.formats.staging import Declared, Intake, Staged
from whytree.service.datasets.schemas import UploadOptions, strptime_format
from whytree.service.kit.errors import Invalid, suggestion

_LONGEST_NAME = 500
# These formats also read what a spreadsheet makes of their dates, such as 1-Nov for Nov-01.
_LENIENT_FORMATS = {"%Y": YEARS, "%y-%b": RESAVED_MONTHS, "%b-%y": RESAVED_MONTHS}


@dataclass(frozen=True)
class NamedColumn:
    """A column of the file, with what the options say of it."""

    name: str
    position: int
    unnamed: bool  # the header leaves it blank, as over a data frame's index
    categorical: bool
    numeric: bool
    date_format: str | None
    markers: tuple[str, ...]  # the texts that mean missing
    match_case: bool
    declared: Declared  # what the file itself says of it


def name_columns(intake: Intake, staged: Staged) -> list[NamedColumn]:
    """Give each column a name of its own, and attach the options that refer to it."""
    options = intake.options
    cells = staged.cells
    written = [" ".join(unpadded(name.replace("\0", "")).split()) for name in staged.names or [""] * staged.width]
    positions = [k for k, name in enumerate(written) if name or cells.count_numbers(k) or cells.count_texts(k)]
    if options.columns and len(options.columns) == staged.width:
        positions = list(range(staged.width))
    if dropped := staged.width - len(positions):
        intake.warn("empty_columns", f"Left out as having neither a name nor a value: {dropped} of the columns.")
    by_place = {position + 1: written[position] for position in positions}
    names = _given(options, len(positions)) or _made_distinct(intake, by_place, staged.names is not None)
    _warn_of_like_names(intake, names)
    for option in ("categorical", "numeric", "match_case"):
        for name in getattr(options, option):
            _check_known(name, names, option)
    markers = [_split(pair, names, "missing_in") for pair in options.missing_in]
    formats = {name: _date_format(text) for name, text in (_split(pair, names, "date_in") for pair in options.date_in)}
    for name in names:
        if (name in options.categorical) + (name in options.numeric) + (name in formats) > 1:
            raise Invalid(
                "conflicting_options",
                f"Give the column {name!r} in only one of `categorical`, `numeric` and `date_in`.",
            )
    columns = []
    for name, position in zip(names, positions, strict=True):
        declared = staged.declared.get(position, Declared())
        given = [*options.missing_values, *(marker for own, marker in markers if own == name)]
        columns.append(
            NamedColumn(
                name,
                position,
                unnamed=staged.names is not None and not written[position] and not options.columns,
                categorical=name in options.categorical or declared.is_categorical,
                numeric=name in options.numeric,
                date_format=formats.get(name),
                markers=tuple(filter(None, map(unpadded, given))),
                match_case=name in options.match_case,
                declared=declared,
            )
        )
    return columns


def _given(options: UploadOptions, count: int) -> list[str]:
    names = [name.strip() for name in options.columns]
    if names and (len(names) != count or len(set(names)) < count or not all(names)):
        detail = (
            f"The table has {count} columns. Repeat `columns` once for each, in order, with {count} different names."
        )
        raise Invalid("bad_columns", detail, "columns")
    return names


def _made_distinct(intake: Intake, written: dict[int, str], has_header: bool) -> list[str]:
    """The header's names, with a new one for each that is blank or repeated.

    `written` is by place in the file, so that a made-up name does not shift when another column is empty.
    """
    taken = set(written.values())
    names: dict[str, None] = {}
    for number, original in written.items():
        if len(original) > _LONGEST_NAME:
            detail = (
                f"The name of column {number}, {shown(original)}, has over {_LONGEST_NAME} characters."
                " Give `header_row` or `columns`."
            )
            raise Invalid("bad_columns", detail, "columns")
        name = original
        if not original or original in names:
            stem = original or "column"
            suffix = 2 if original else number
            while (name := f"{stem}_{suffix}") in taken:
                suffix += 1
            taken.add(name)
            if has_header:
                cause = f"repeats the name {original!r}" if original else "has no name"
                intake.warn(
                    "column_named", f"Column {number} {cause}, and was named {name!r}. To choose, give `columns`.", name
                )
        names[name] = None
    return list(names)


def _warn_of_like_names(intake: Intake, names: list[str]) -> None:
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(name.casefold(), name)) != name:
            message = f"The names {other!r} and {name!r} differ only in letter case. To rename them, give `columns`."
            intake.warn("names_alike", message, name)


def _check_known(name: str, names: Collection[str], option: str) -> None:
    if name not in names:
        raise Invalid(
            "unknown_column", f"`{option}` names {name!r}, which is not a column. {suggestion(name, names)}", option
        )


def _split(pair: str, names: Collection[str], option: str) -> tuple[str, str]:
    """The two sides of COLUMN=VALUE, either of which may hold an equals sign too."""
    splits = [(pair[:at].strip(), pair[at + 1 :].strip()) for at, mark in enumerate(pair) if mark == "="]
    name, value = next((split for split in reversed(splits) if split[0] in names), splits[0])
    _check_known(name, names, option)
    return name, value


def _date_format(text: str) -> str:
    if text.lower() in COUNTS:  # a count of days or seconds, such as `excel`
        return text.lower()
    try:
        date_format = strptime_format(text)
    except ValueError as error:
        detail = f"`date_in` has {text!r}: {error}, or one of {', '.join(COUNTS)} for a count of days or seconds."
        raise Invalid("bad_date_format", detail, "date_in") from None
    return _LENIENT_FORMATS.get(date_format, date_format)
