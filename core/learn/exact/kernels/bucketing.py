"""Choosing each column's buckets, and finding every value's.

Buckets decide only how fast the search is. It looks inside any bucket that could hold the best threshold.
"""

import numpy as np

from whytree.core.kit.prefetching import prefetch
from whytree.core.learn.exact.kernels.compiler import kernel, step
from whytree.core.learn.exact.kernels.intrinsics import LANES, count_below
from whytree.core.learn.exact.kernels.layout import MAX_BUCKETS, Array, Buckets, as_int, value_of

MAX_EDGES = MAX_BUCKETS - 2  # one more bucket takes all above the last edge, and one the missing values
_COMMON = 64  # a value is common if it fills this part of a column
_BLOCK = 256  # rows; they stay in cache while each of their columns has its turn

# Buckets narrow towards both ends of a column, where a few rows move a gain most.
# They are rounded, since a sine's last digit varies by machine.
_QUANTILES = (np.sin(np.linspace(0, np.pi / 2, MAX_EDGES + 1)[1:]) ** 2).round(9)


@step
def _edges_of(ordered: Array, complete: bool, edges: Array) -> int:
    """Fill `edges` from a column's ascending values, or a sample of them, and return their number."""
    size = distinct = 0
    while size < len(ordered) and ordered[size] == ordered[size]:
        distinct += size == 0 or ordered[size] != ordered[size - 1]
        size += 1
    keep_all = distinct <= (MAX_EDGES if complete else MAX_EDGES - _COMMON)
    n_edges = quantile = run = 0
    for i in range(size):
        run += 1
        if (i + 1 < size and ordered[i + 1] == ordered[i]) or n_edges == MAX_EDGES:
            continue
        common = run * _COMMON >= size
        if common and not (keep_all and complete) and n_edges + 1 < MAX_EDGES:
            # A common value gets a bucket to itself, which no search needs to open.
            below = np.nextafter(ordered[i], -np.inf)
            if n_edges == 0 or edges[n_edges - 1] < below:
                edges[n_edges] = below
                n_edges += 1
        if keep_all or common or i + 1 >= _QUANTILES[quantile] * size:
            edges[n_edges] = ordered[i]
            n_edges += 1
            while quantile + 1 < MAX_EDGES and i + 1 >= _QUANTILES[quantile] * size:
                quantile += 1
        run = 0
    return n_edges


@kernel
def choose_edges(ordered: Array, complete: bool, edges: Array, n_edges: Array) -> None:
    """Fill in the edges of each column's buckets, and their number.

    `ordered` is (columns, values), each row ascending with NaN last. `complete` says that it is no mere sample.
    """
    for column in range(len(ordered)):
        n_edges[column] = _edges_of(ordered[column], complete, edges[column])


@step
def _count_off(buckets: Buckets, feature: int, start: int, bucket_of: Array) -> bool:
    """Find a block's buckets by subtraction, where the edges are consecutive whole numbers.

    Returns False, with `bucket_of` spoiled, if some value is none of them.
    """
    low = buckets.edges[feature, 0]
    missing = buckets.columns[feature].n_buckets - 1
    stray = False
    for i in range(len(bucket_of)):
        value = value_of(buckets, start + i, feature)
        bucket = np.int32(min(value - low if value > low else 0.0, missing - 2.0))
        stray |= abs(low + bucket - value) > 0
        bucket_of[i] = bucket if value == value else np.int32(missing)
    return not stray


@step
def _look_up(buckets: Buckets, pivots: Array, feature: int, start: int, bucket_of: Array) -> None:
    """Find a block's buckets by search.

    A value is compared with the pivots and then with one run of edges, in a time that no skew can lengthen.
    """
    edges = buckets.edges[feature]
    mixed = buckets.mixed[feature]
    missing = buckets.columns[feature].n_buckets - 1
    for i in range(len(bucket_of)):
        if buckets.column_step == 1:  # as much of the next block as this step reads of this one
            prefetch(buckets.values, (start + _BLOCK) * buckets.row_step + feature * _BLOCK + i)
        bucket_of[i] = LANES * as_int(count_below(pivots, feature * LANES, value_of(buckets, start + i, feature)))
    for i in range(len(bucket_of)):
        value = value_of(buckets, start + i, feature)
        found = bucket_of[i] + count_below(edges, as_int(bucket_of[i]), value)
        bucket_of[i] = as_int(found) if value == value else missing
        if (value < edges[found]) > mixed[found]:  # a store for every row would have each wait for the last
            mixed[found] = True


@kernel
def assign_buckets(buckets: Buckets, pivots: Array, first: int, last: int) -> None:
    """Fill in the buckets of the rows from `first` to before `last`, and mark those that are mixed.

    `pivots` is (columns, LANES): the last of each run of `LANES` edges.
    """
    for start in range(first, last, _BLOCK):
        for feature in range(len(pivots)):
            across = buckets.by_row[start:, feature]
            down = buckets.by_column[feature, start : min(start + _BLOCK, last)]
            if not (buckets.columns[feature].whole and _count_off(buckets, feature, start, down)):
                _look_up(buckets, pivots, feature, start, down)
            for i in range(len(down)):
                across[i] = down[i]
