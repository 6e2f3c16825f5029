"""Data sets as the encoded matrices that the core takes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.schema.columns import ABSENT, Column, Value
from whytree.core.schema.formulas import parts_behind
from whytree.core.schema.reading import Reading, formulas_in
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.cells import Cells, UnreadableCell
from whytree.service.datasets.storage.store import get_dataset, open_cells
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, near_spelling

_LARGEST_SHARE = 1.5  # a ratio of debt or of use can pass 100%, but not for one row in twenty by much


def load_matrix(
    ctx: Context, id: str, names: Sequence[str], *, progress: Progress = no_progress
) -> tuple[tuple[Column, ...], Floats]:
    """The columns `names`, as the data set itself was read: (rows, columns) in Fortran order, categories sorted."""
    dataset = get_dataset(ctx, id)
    check_categories(ctx, dataset, names)
    columns = []
    X = np.empty((dataset.rows, len(names)), order="F")
    with open_cells(ctx, dataset, names) as cells:
        for index, name in enumerate(names):
            progress(index / len(names), "loading")
            column, X[:, index] = _load_column(cells, name, dataset.positions[name], dataset.readings[name])
            columns.append(column)
    return tuple(columns), X


def check_categories(ctx: Context, dataset: Dataset, names: Iterable[str]) -> None:
    """Refuse a column that is absent, or has more categories than a model may hold."""
    limit = ctx.settings.max_categories
    for column in map(dataset.column, names):
        if column.type == "categorical" and column.distinct > limit:
            raise Invalid(
                "too_many_categories",
                f"The column {column.name!r} has {column.distinct:,} categories, and the limit is {limit:,}."
                " Leave it out, or raise WHYTREE_MAX_CATEGORIES and upload the file again.",
            )


def _load_column(cells: Cells, name: str, position: int, reading: Reading) -> tuple[Column, Floats]:
    if reading.type != "categorical":
        return Column(name, reading.type), cells.encoded(position, reading)
    met: dict[Value, int] = {}
    values = cells.encoded(
        position, reading, lambda label: math.nan if label is None else met.setdefault(label, len(met))
    )
    column = Column(name, "categorical", tuple(sorted(map(str, met))))
    sorted_position = np.array([*map(column.encode, met), math.nan])
    return column, sorted_position[np.nan_to_num(values, copy=False, nan=len(met)).astype(np.intp)]


def load_as(
    ctx: Context,
    id: str,
    columns: Sequence[Column],
    readings: Mapping[str, Reading],
    *,
    progress: Progress = no_progress,
    for_figures: bool = False,
) -> Floats:
    """Another data set, read as a model's training file was. Categories that `columns` lack are UNSEEN.

    `for_figures` lets the data set lack a policy's inputs, which are then ABSENT.
    """
    dataset = get_dataset(ctx, id)
    names = _names_to_read(dataset, columns, readings, for_figures=for_figures)
    with open_as(ctx, dataset, names, readings) as reader:
        return reader.matrix(columns, range(dataset.rows), progress)


def check_has_columns(dataset: Dataset, columns: Sequence[Column], readings: Mapping[str, Reading]) -> None:
    """Refuse a data set that cannot give figures for a decider with these columns."""
    match_columns(dataset, _names_to_read(dataset, columns, readings, for_figures=True))


def absent_inputs(dataset: Dataset, readings: Mapping[str, Reading]) -> set[str]:
    """The policy's inputs that a data set has no column for."""
    present = set(map(str.casefold, dataset.positions))
    return {name for name, reading in readings.items() if reading.declared and name.casefold() not in present}


def _names_to_read(
    dataset: Dataset, columns: Sequence[Column], readings: Mapping[str, Reading], *, for_figures: bool
) -> list[str]:
    """The columns to take from a file, with each derived field's parts in its place."""
    formulas = formulas_in(readings)
    skipped = absent_inputs(dataset, readings) if for_figures else set()
    names = dict.fromkeys(name for column in columns for name in (column.name, *parts_behind(column.name, formulas)))
    return [name for name in names if name not in formulas and name not in skipped]


def match_columns(dataset: Dataset, names: Iterable[str]) -> dict[str, str]:
    """The data set's name for each of a model's columns. Only letter case may differ."""
    found = {}
    for name in names:
        alike = (
            [name]
            if name in dataset.positions
            else [own for own in dataset.positions if own.casefold() == name.casefold()]
        )
        if len(alike) != 1:
            near = near_spelling(name, dataset.positions)
            fix = f"If it is {near!r}, rename that in the file." if near else "Add it to the file."
            detail = f"The data set {dataset.name!r} has no column {name!r}, which the model needs. {fix}"
            raise Invalid("absent_column", detail, "dataset")
        found[name] = alike[0]
    return found


class ModelReader:
    """Reads any range of a data set's rows with a model's readings, under the model's names."""

    def __init__(
        self, dataset: Dataset, cells: Cells, own_names: Mapping[str, str], readings: Mapping[str, Reading]
    ) -> None:
        self.dataset = dataset
        self.cells = cells
        self._own_names = own_names
        self._formulas = formulas_in(readings)
        self.positions = {name: dataset.positions[own] for name, own in own_names.items()}
        self.readings = {
            name: readings[name].for_file(dataset.readings[own]) if name in readings else dataset.readings[own]
            for name, own in own_names.items()
        }

    def matrix(self, columns: Sequence[Column], rows: range, progress: Progress = no_progress) -> Floats:
        """The encoded values, in Fortran order. Derived fields are worked out, whatever the file has by their names."""
        X = np.empty((len(rows), len(columns)), order="F")
        loaded: dict[str, Floats] = {}

        def values_of(name: str) -> Floats:
            if name not in loaded and (formula := self._formulas.get(name)):
                loaded[name] = formula.for_rows({part: values_of(part) for part in formula.parts})
            elif name not in loaded:
                kind = self.readings[name].type if name in self.readings else "numeric"
                loaded[name] = self._encoded(Column(name, kind), rows)
            return loaded[name]

        for index, column in enumerate(columns):
            progress(index / len(columns), "loading")
            if column.name not in self._formulas:
                X[:, index] = self._encoded(column, rows)
                loaded[column.name] = X[:, index]
        for index, column in enumerate(columns):
            if column.name in self._formulas:
                X[:, index] = values_of(column.name)
        return X

    def _encoded(self, column: Column, rows: range) -> Floats:
        """One column of the file, or ABSENT throughout for an input that it lacks."""
        if column.name not in self.positions:
            return np.full(len(rows), ABSENT)
        self._check_scale(column)
        try:
            return self.cells.encoded(self.positions[column.name], self.readings[column.name], column.encode, rows)
        except UnreadableCell as error:
            raise self._unreadable(column.name, error.row, error) from None

    def values(self, names: Sequence[str], rows: range) -> list[list[Value]]:
        """The typed values, by column."""
        columns = self.cells.raw_columns([self.positions[name] for name in names], rows)
        try:
            return [self.readings[name].read_all(cells) for name, cells in zip(names, columns, strict=True)]
        except ValueError:
            for row, *cells in zip(rows, *columns, strict=True):
                for name, cell in zip(names, cells, strict=True):
                    try:
                        self.readings[name].read(cell)
                    except ValueError as error:
                        raise self._unreadable(name, row, error) from None
            raise

    def _check_scale(self, column: Column) -> None:
        """Refuse a column whose scale is in doubt.

        If only one side has percent signs, 0.135 and 13.5 can both be 13.5%.
        """
        own = self.dataset.column(self._own_names[column.name])
        reading = self.readings[column.name]
        if column.type != own.type or {own.unit, reading.unit} != {"%", None}:
            return
        if own.quantiles is None or column.low is None or column.high is None:
            return
        usual = max(abs(float(value or 0)) for value in (own.quantiles.p5, own.quantiles.p95))
        largest = max(abs(column.low), abs(column.high))
        if reading.as_shares:
            doubtful = usual > max(_LARGEST_SHARE, 10 * largest)
        else:
            doubtful = 0 < usual <= min(_LARGEST_SHARE, largest / 10) and max(column.low, column.spread) > 1
        if doubtful:
            written = "with a percent sign" if reading.unit else "as plain numbers, as the training file did"
            detail = (
                f"In the data set {self.dataset.name!r}, {own.name!r} runs from {own.min} to {own.max}, and in training"
                f" it ran from {column.low:g} to {column.high:g}. One seems to hold percentages and the other shares."
                f" Write the column {written}, and upload the file again."
            )
            raise Invalid("ambiguous_percent", detail, "dataset")

    def _unreadable(self, name: str, row: int, reason: ValueError) -> Invalid:
        return Invalid(
            "unreadable_value",
            f"Row {row + 1:,} of the data set {self.dataset.name!r} cannot be read as the model's training file was:"
            f" in the column {name!r}, {reason}. Correct the file, or upload it with `missing_in`"
            " if that means missing.",
            "dataset",
        )


@contextmanager
def open_as(
    ctx: Context, dataset: Dataset, names: Iterable[str], readings: Mapping[str, Reading]
) -> Iterator[ModelReader]:
    """Open a large data set to be read in parts. A name that `readings` lacks is read as the data set itself was."""
    own_names = match_columns(dataset, names)
    with open_cells(ctx, dataset, own_names.values()) as cells:
        yield ModelReader(dataset, cells, own_names, readings)
