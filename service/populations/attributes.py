"""Columns whose categories are not known before they are read."""

import math
from functools import cached_property

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.schema.columns import Column, Value

Attribute = tuple[Column, Floats]


class OpenColumn(Column):
    """A column that learns its categories as it encodes them: a group that training never saw is still a group."""

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The first spelling met of each label, by its folded case."""
        return {}

    def encode(self, value: Value) -> float:
        if self.type == "categorical" and value is not None:
            return self.positions.setdefault(str(value), float(len(self.positions)))
        return super().encode(value)

    def with_sorted_categories(self, values: Floats) -> Attribute:
        """An ordinary column of the categories that were met, sorted, and the values as that column encodes them."""
        if self.type != "categorical":
            return Column(self.name, self.type), values
        column = Column(self.name, self.type, tuple(sorted(self.positions)))
        sorted_position = np.array([*map(column.encode, self.positions), math.nan])
        return column, sorted_position[np.nan_to_num(values, nan=len(self.positions)).astype(np.intp)]
