"""Coarse bins of one feature, for the figures that compare distributions."""

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.schema.columns import Column

SAMPLE_ROWS = 100_000
_FEW_MARKS = 64
_MANY_ROWS = 2000


def sample_rows(n_rows: int, seed: int = 0) -> Ints | slice:
    """All rows, or of many a random sample that is enough to show a distribution."""
    if n_rows <= SAMPLE_ROWS:
        return slice(None)
    return np.sort(np.random.default_rng(seed).choice(n_rows, SAMPLE_ROWS, replace=False))


def rows_of_each(bins: Ints, n_bins: int = 0) -> list[Ints]:
    """The rows in each bin, in order, for at least `n_bins` bins. There may be at most 32,767."""
    order = np.argsort(bins.astype(np.int16, copy=False), kind="stable")
    ends = np.cumsum(np.bincount(bins, minlength=n_bins))
    return np.split(order, ends[:-1])


def choose_marks(column: Column, values: Floats, *, quantiles: int, categories: int) -> Floats:
    """The marks that define a feature's bins, ascending.

    They are the positions of the commonest categories, or else each bin's highest number.
    """
    known = values >= 0 if column.type == "categorical" else ~np.isnan(values)
    distinct, sizes = np.unique(values[known], return_counts=True)
    if column.type == "categorical":
        return np.sort(distinct[np.argsort(-sizes, kind="stable")[:categories]])
    if len(distinct) <= quantiles:
        return distinct[:-1]
    at = np.searchsorted(np.cumsum(sizes), sizes.sum() * np.arange(1, quantiles) / quantiles)
    # A value that fills a bin by itself, as zero often does, gets a bin of its own.
    heavy = np.flatnonzero(sizes >= sizes.sum() / quantiles)
    at = np.union1d(at, heavy - 1)
    return distinct[at[(at >= 0) & (at < len(distinct) - 1)]]


def bin_rows(column: Column, marks: Floats, values: Floats) -> Ints:
    """Each row's bin: one for each mark, then one for the other categories or higher numbers, then one for missing."""
    if column.type == "categorical":
        table = np.full(len(column.categories) + 1, len(marks))  # an unseen category, -1, reads the last entry
        table[marks.astype(np.intp)] = np.arange(len(marks))
        bins = table[np.nan_to_num(values).astype(np.intp)]
    else:
        bins = _marks_below(marks, values)
    bins[np.isnan(values)] = len(marks) + 1
    return bins


def _marks_below(marks: Floats, values: Floats) -> Ints:
    """How many marks are below each value. With few marks, comparing with each is three times as quick as a search."""
    if len(marks) > _FEW_MARKS or len(values) < _MANY_ROWS:
        return np.searchsorted(marks, values)
    values = np.ascontiguousarray(values)
    counts = np.zeros(len(values), np.uint8)
    for mark in marks:
        counts += values > mark
    return counts.astype(np.intp)
