"""Calibration: what a model states of some rows, set against what happened to them, bin by bin.

Training, evaluations and audits differ only in their bins: tenths of probability, leaves or scores, and fifths.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from whytree.core.analysis.statistics.bins import rows_of_each
from whytree.core.analysis.statistics.intervals import Count, Interval, Moments, mean_of, wilson
from whytree.core.kit.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class StatedRates:
    """The chances that a model states for some rows, and whether the event happened to each."""

    stated: Floats
    happened: np.ndarray  # 1 or 0
    weight: Floats | None

    @property
    def expected(self) -> float:
        return min(float(np.average(self.stated, weights=self.weight)), 1.0)

    @property
    def actual(self) -> float:
        return float(np.average(self.happened, weights=self.weight))

    @property
    def interval(self) -> Interval:
        """The interval of `actual`."""
        return wilson(self._count.rate, self._count.rows)

    @property
    def p_value(self) -> float:
        """That of the exact binomial test. Weighted rows count as the plain rows that would be as precise."""
        from scipy.stats import binomtest  # slow to import

        rows = max(round(self._count.rows), 1)
        return float(binomtest(round(self._count.rate * rows), rows, self.expected).pvalue)

    @cached_property
    def _count(self) -> Count:
        return Count.of(self.happened, self.weight)


class StatedAmounts:
    """The numbers that a model predicts for some rows, against the true ones. The test is Student's."""

    def __init__(self, stated: Floats, happened: Floats, weight: Floats | None) -> None:
        scale = float(max(np.abs(stated).max(), np.abs(happened).max())) or 1.0  # or squares might overflow
        self.expected = float(np.average(stated / scale, weights=weight)) * scale
        self.actual = float(np.average(happened / scale, weights=weight)) * scale
        self.interval: Interval | None = None  # of `actual`, given `expected`
        self.p_value: float | None = None
        errors = Moments.of(happened / scale - stated / scale, weight)
        if not errors.variance:
            return
        low, high = (self.expected + end * scale for end in mean_of(errors).interval or ())
        if math.isfinite(high - low):
            self.interval = (low, high)
        deviate = abs(errors.mean) / math.sqrt(errors.variance / errors.rows)
        self.p_value = float(2 * special.stdtr(errors.rows - 1, -deviate))


def equal_bins(chance: Floats, n_bins: int) -> Ints:
    """Each chance's bin, where the scale from 0 to 1 is cut into equal parts."""
    return np.minimum((chance * n_bins).astype(np.int64), n_bins - 1)


def rows_by_bin(bins: Ints) -> dict[int, Ints]:
    """The rows of each bin that has any, lowest bin first."""
    return {at: rows for at, rows in enumerate(rows_of_each(bins)) if len(rows)}
