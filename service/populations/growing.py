"""A matrix that is filled a few rows at a time and then put in order, with no second copy of it."""

import numpy as np

from whytree.core.kit.arrays import Floats, Ints


class GrowingMatrix:
    """Rows of numbers, stored by column. It is made for `expected` rows, and is copied only if many more come."""

    def __init__(self, width: int, expected: int) -> None:
        self._columns = np.empty((width, expected + expected // 16))  # memory that is never written costs nothing
        self.size = 0

    def add(self, rows: Floats) -> None:
        end = self.size + len(rows)
        if end > self._columns.shape[1]:
            filled = self._columns[:, : self.size]
            self._columns = np.empty((len(filled), 2 * end))
            self._columns[:, : self.size] = filled
        self._columns[:, self.size : end] = rows.T
        self.size = end

    def column(self, at: int) -> Floats:
        """One column of the rows so far, which may be written to."""
        return self._columns[at, : self.size]

    def in_order(self, order: Ints) -> Floats:
        """The finished matrix, with its rows in `order`. It takes over the memory, so nothing more may be added."""
        width = len(self._columns)
        packed = self._columns.reshape(-1)[: width * self.size].reshape(width, self.size)
        for at in range(width):  # a column moves only toward the start, so it overwrites none that is still to move
            packed[at] = self._columns[at, order]
        return packed.T
