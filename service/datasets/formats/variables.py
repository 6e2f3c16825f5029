"""One variable of a SAS, Stata or SPSS file: its values as cells, by what the file declares of it."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from whytree.core.schema.columns import plain_number
from whytree.core.schema.reading import shown
from whytree.service.datasets.formats.date_counts import date_reader
from whytree.service.datasets.formats.staging import CellSql, Declared, Intake
from whytree.service.datasets.storage.engine import literal

Stored: TypeAlias = int | float | str

_MOST_LISTED = 5
_MOST_MARKERS = 50
_CACHED_CELLS = 4096


class Variable:
    """One column of a statistical program's file.

    Give it every value through `cells` first, since whether its labels are categories depends on them all.
    """

    def __init__(self, intake: Intake, program: str, metadata: Any, name: str) -> None:
        self._intake = intake
        self._name = name
        self._title = " ".join((metadata.column_names_to_labels.get(name) or "").split())
        self._is_text = metadata.readstat_variable_types[name] == "string"
        self._is_single = metadata.readstat_variable_types[name] == "float"
        self._missing_ranges = [(each["lo"], each["hi"]) for each in metadata.missing_ranges.get(name, ())]
        self._labels: dict[Stored, str] = metadata.variable_value_labels.get(name, {})
        self._keeps_numbers = name in intake.options.numeric
        self._date_of = None
        if not self._is_text and not self._keeps_numbers:
            self._date_of = date_reader(program, metadata.original_variable_types.get(name))
        self._cell = lru_cache(_CACHED_CELLS)(self._as_cell)
        self._seen: set[Stored] = set()  # only until they are too many to be the labelled categories
        self._missing: Counter[Stored] = Counter()

    def cells(self, values: list[Stored | None]) -> list[Stored | None]:
        """Some of its values as they are written to a table of text, with None for each kind of missing value."""
        if self._missing_ranges or (not self._is_text and str in map(type, values)):
            missing = {value for value in set(values) if value is not None and self._means_missing(value)}
            self._missing.update(value for value in values if value is not None and value in missing)
            values = [None if value in missing else value for value in values]
        if len(self._seen) < 2 * len(self._labels):
            self._seen.update(value for value in values if value is not None and value != "")
        if self._date_of or self._is_single:
            return [None if value is None else self._cell(value) for value in values]
        return values

    def source(self, cell: str) -> CellSql:
        """How to store the SQL `cell`, which holds what `cells` gave."""
        if self._is_categorical:
            names = self._category_names()
            pairs = ", ".join(f"{literal(self._cell(value))}: {literal(name)}" for value, name in names.items())
            return CellSql(f"MAP {{{pairs}}}[{cell}]")
        return CellSql(cell) if self._is_text or self._date_of else CellSql(cell, f"{cell}::DOUBLE")

    def declared(self) -> Declared:
        codes = [low for low, high in self._missing_ranges if low == high]
        markers = [self._written(value) for value in (*codes, *self._missing) if self._means_missing(value)]
        return Declared(
            label=self._title if self._title not in ("", self._name) else None,
            is_categorical=self._is_categorical,
            markers=() if self._date_of else tuple(dict.fromkeys(markers))[:_MOST_MARKERS],
        )

    def warn(self) -> None:
        """Say what was made of the file's missing values and labels."""
        name = self._name
        if self._missing:
            counts = (f"{self._described(value)} ({count:,})" for value, count in self._missing.most_common())
            message = f"In {name!r}, read as missing since the file declares them so: {_some(counts)}."
            self._intake.warn("missing_markers", f"{message} If a code is a real value, give `keep_values`.", name)
        labelled = _some(self._described(value) for value in sorted(self._seen & self._labels.keys()))
        if self._is_categorical:
            message = f"{name!r} was read as categories, by its value labels: {labelled}."
            self._intake.warn("value_labels", f"{message} To read the numbers, give `numeric`.", name)
        elif labelled and not self._keeps_numbers:
            message = (
                f"Most values of {name!r} have no label, so these were read like any other: {labelled}. If one means"
                " missing, give `missing_in`."
            )
            self._intake.warn("value_labels", message, name)

    @property
    def _is_categorical(self) -> bool:
        """Whether labels name most of its values. A few on an amount, such as 999 for never, only mark codes."""
        labelled = self._seen & self._labels.keys()
        return len(labelled) > len(self._seen) / 2 and not self._keeps_numbers and not self._date_of

    def _category_names(self) -> dict[Stored, str]:
        """Each value's label. One that has none keeps its code, and two that share a label are told apart by theirs."""
        uses = Counter(label.strip().casefold() for label in self._labels.values())
        names = {}
        for value in self._seen:
            label = self._labels.get(value, "").strip()
            if not label:
                names[value] = self._written(value)
            else:
                names[value] = label if uses[label.casefold()] == 1 else f"{label} ({self._written(value)})"
        return names

    def _means_missing(self, value: Any) -> bool:
        if isinstance(value, str) and not self._is_text:  # SAS's and Stata's special values, .a to .z
            return True
        is_declared = any(type(low) is type(value) and low <= value <= high for low, high in self._missing_ranges)
        return is_declared and self._written(value) not in self._intake.options.keep_values

    def _as_cell(self, value: Stored) -> Stored:
        if isinstance(value, str):
            return value
        if self._date_of:
            try:
                return self._date_of(value).isoformat()
            except (OverflowError, ValueError):  # no date has this count, and reading the column will say where it is
                return f"{plain_number(value)} (no date)"
        return str(np.float32(value)) if self._is_single else value  # 0.1, and not 0.10000000149011612

    def _written(self, value: Stored) -> str:
        if isinstance(value, str):
            return value if self._is_text else f".{value}"
        return str(plain_number(value))

    def _described(self, value: Stored) -> str:
        label = self._labels.get(value)
        return f"{self._written(value)} {shown(label)}" if label else self._written(value)


def _some(items: Iterable[str]) -> str:
    every = list(items)
    more = f" and {len(every) - _MOST_LISTED:,} more" if len(every) > _MOST_LISTED else ""
    return ", ".join(every[:_MOST_LISTED]) + more
