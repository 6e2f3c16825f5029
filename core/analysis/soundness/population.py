"""How a feature's values were spread over the training rows, as far as a version's coarse bins record it."""

from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.monitoring.drift import FeatureBaseline
from whytree.core.analysis.statistics.bins import bin_rows
from whytree.core.kit.arrays import Floats
from whytree.core.schema.columns import Column


@dataclass(frozen=True, eq=False)
class Spread:
    """One feature's training rows. `values` are encoded and ascending: a category, or the highest amount of a bin.

    Special codes and rare categories are in neither `values` nor `rows`.
    """

    column: Column
    values: Floats
    rows: Floats
    all_rows: float
    missing_rows: float

    @property
    def typical(self) -> float | None:
        """The commonest category or the median amount. None if no row had a value."""
        if not self.rows.sum():
            return None
        if self.column.type == "categorical":
            return float(self.values[self.rows.argmax()])
        return float(self.values[np.searchsorted(self.rows.cumsum(), self.rows.sum() / 2)])

    def share_of(self, encoded: float) -> float:
        """The share of all the rows that have a category, or for NaN that lack the feature."""
        rows = self.missing_rows if np.isnan(encoded) else self.rows[self.values == encoded].sum()
        return float(rows / self.all_rows)

    def shares_up_to(self, thresholds: list[float]) -> Floats:
        """For each threshold, the share of the amounts that are at most that. Within a bin they count as even."""
        reached = self.rows.cumsum() / self.rows.sum()
        low = self.column.low
        if low is None or low >= self.values[0]:
            return np.interp(thresholds, self.values, reached, left=0.0)
        return np.interp(thresholds, [low, *self.values], [0.0, *reached])


def spread_of(column: Column, baseline: FeatureBaseline) -> Spread:
    """A feature's spread, from its baseline for drift."""
    marks = np.array(baseline.marks)
    counts = np.array(baseline.counts, np.float64)
    all_rows = max(float(counts.sum()), 1.0)
    missing_rows = float(counts[-1])
    if column.type == "categorical":
        return Spread(column, marks, counts[: len(marks)], all_rows, missing_rows)
    highest = max([column.high or 0.0, *baseline.marks])
    values = np.append(marks, highest)
    rows = counts[:-1]
    is_amount = np.ones(len(rows), np.bool_)
    for code, own_bin in zip(column.codes, bin_rows(column, marks, np.array(column.codes)), strict=True):
        is_alone = values[own_bin] == code or (own_bin == len(marks) > 0 and marks[-1] == np.nextafter(code, -np.inf))
        is_amount[own_bin] &= not is_alone
    return Spread(column, values[is_amount], rows[is_amount], all_rows, missing_rows)
