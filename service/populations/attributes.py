"""Columns whose categories are not known before they are read."""

import math

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.schema.columns import Column, Value

Attribute = tuple[Column, Floats]


class OpenColumn(Column):
    """A column that learns its categories as it encodes them: a group that training never saw is still a group."""

    def encode(self, value: Value) -> float:
        if self.type == "categorical" and value is not None:
            return self.positions.setdefault(str(value), float(len(self.positions)))
        return super().encode(value)

    def with_one_spelling(self, values: Floats) -> tuple["OpenColumn", Floats]:
        """A column in which labels that differ only in letter case are one, spelt as in the first row that has it."""
        labels = list(self.positions)
        if len(set(map(str.casefold, labels))) == len(labels):
            return self, values
        known = ~np.isnan(values)
        positions = values[known].astype(np.intp)
        met, first_rows = np.unique(positions, return_index=True)
        merged = OpenColumn(self.name, self.type)
        spellings: dict[str, str] = {}
        new_positions = np.empty(len(labels))
        for at in met[np.argsort(first_rows)]:
            new_positions[at] = merged.encode(spellings.setdefault(labels[at].casefold(), labels[at]))
        encoded = values.copy()
        encoded[known] = new_positions[positions]
        return merged, encoded

    def with_sorted_categories(self, values: Floats) -> Attribute:
        """An ordinary column of the categories that were met, sorted, and the values as that column encodes them."""
        if self.type != "categorical":
            return Column(self.name, self.type), values
        column = Column(self.name, self.type, tuple(sorted(self.positions)))
        sorted_position = np.array([*map(column.encode, self.positions), math.nan])
        return column, sorted_position[np.nan_to_num(values, nan=len(self.positions)).astype(np.intp)]
