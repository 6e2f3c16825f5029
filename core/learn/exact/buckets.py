"""Sorting every column into buckets, once for any number of fits."""

import numpy as np

from whytree.core.kit.arrays import Floats, flat_matrix
from whytree.core.kit.feedback import InputError
from whytree.core.kit.threads import blocks, for_each
from whytree.core.learn.exact.job import MAX_ROWS
from whytree.core.learn.exact.kernels.bucketing import MAX_EDGES, assign_buckets, choose_edges
from whytree.core.learn.exact.kernels.intrinsics import LANES
from whytree.core.learn.exact.kernels.layout import COLUMN, MAX_BUCKETS, Buckets
from whytree.core.schema.columns import UNSEEN, Column

_LEAST_SAMPLE = 1 << 10  # the edges come from a sixteenth of the rows, within this and the next
_MOST_SAMPLE = 1 << 14
_WHOLE_RANGE = 128  # whole numbers within a shorter range get a bucket each,
_WHOLE_MARGIN = 4  # as do so many more above the sample's highest
_CELLS_A_TASK = 1 << 17
_ROWS_A_TASK = 256  # at least


def without_buckets(X: Floats) -> Buckets:
    """Wrap the matrix alone as `Buckets`, which is all that working out a node's figures needs."""
    n_columns = X.shape[1]
    return Buckets(
        *flat_matrix(X),
        columns=np.zeros(n_columns, COLUMN),
        by_row=np.empty((0, n_columns), np.uint8),
        by_column=np.empty((n_columns, 0), np.uint8),
        edges=np.full((n_columns, MAX_BUCKETS), np.inf),
        mixed=np.zeros((n_columns, MAX_BUCKETS), np.bool_),
    )


def make_buckets(X: Floats, columns: tuple[Column, ...], threads: int) -> Buckets:
    """Choose every column's buckets, and find the bucket of every value."""
    by_row = np.empty(X.shape, np.uint8)
    by_column = np.empty(X.shape[::-1], np.uint8)
    buckets = without_buckets(X)._replace(by_row=by_row, by_column=by_column)
    sizes = _choose_edges(X, columns, buckets, threads) + 2
    buckets.columns["n_buckets"] = sizes
    buckets.columns["first_cell"] = np.cumsum(sizes) - sizes
    buckets.columns["categorical"] = [column.type == "categorical" for column in columns]
    pivots = np.ascontiguousarray(buckets.edges[:, LANES - 1 :: LANES])

    def assign(rows: slice) -> np.ndarray:
        own = buckets._replace(mixed=np.zeros_like(buckets.mixed))
        assign_buckets(own, pivots, rows.start, rows.stop)
        return own.mixed

    marks: list[np.ndarray] = []
    rows_a_task = max(len(X) // (4 * threads) + 1, _CELLS_A_TASK // max(len(columns), 1), _ROWS_A_TASK)
    for_each(lambda rows: marks.append(assign(rows)), blocks(len(X), rows_a_task), threads)
    np.any(marks, axis=0, out=buckets.mixed)
    buckets.columns["mixed"] = buckets.mixed.any(axis=1)
    return buckets


def _choose_edges(X: Floats, columns: tuple[Column, ...], buckets: Buckets, threads: int) -> np.ndarray:
    """Fills in the edges, and returns how many each column has."""
    size = min(max(len(X) // 16, _LEAST_SAMPLE), _MOST_SAMPLE)
    complete = len(X) <= 2 * size
    sample = X if complete else X[np.sort(np.random.default_rng(0).integers(len(X), size=size))]
    edges = buckets.edges
    n_edges = np.zeros(len(columns), np.int64)

    def count_off(feature: int, low: float, high: float) -> None:
        n_edges[feature] = high + 1 - low
        buckets.columns["whole"][feature] = True
        edges[feature, : n_edges[feature]] = np.arange(low, high + 1)
        edges[feature, n_edges[feature] :] = np.inf

    def choose(some: slice) -> None:
        ordered = np.array(sample[:, some].T, np.float64, order="C")
        ordered.sort()
        choose_edges(ordered, complete, edges[some], n_edges[some])
        low = ordered[:, 0]
        high = np.fmax.reduce(ordered, axis=1)
        small = (high < low + _WHOLE_RANGE) & (abs(low) < MAX_ROWS) & ~(ordered > np.floor(ordered)).any(axis=1)
        for at in np.flatnonzero(small).tolist():
            count_off(some.start + at, low[at], high[at] + _WHOLE_MARGIN)

    for_each(choose, blocks(len(columns), max(8, _CELLS_A_TASK // len(sample))), threads)
    for feature, column in enumerate(columns):
        if column.type == "categorical" and len(column.categories) < MAX_EDGES:  # a sample may miss a rare one
            count_off(feature, UNSEEN, len(column.categories) - 1)
    return n_edges


def most_groups(X: Floats, buckets: Buckets) -> int:
    """The most groups that a categorical column can have, with the unseen and the missing, and at least 2."""
    categorical = buckets.columns["categorical"]
    most = int(buckets.columns["n_buckets"][categorical].max(initial=2))
    for feature in np.flatnonzero(categorical & buckets.columns["mixed"]):
        positions = X[~np.isnan(X[:, feature]), feature]
        if positions.min() < UNSEEN or positions.max() > MAX_ROWS or (positions != np.floor(positions)).any():
            raise InputError(f"Column {feature} is categorical, but holds a value that is no category's position.")
        most = max(most, int(positions.max()) + 3)
    return most
