"""Choosing each column's buckets, and finding every value's.

Buckets decide only how fast the search is. It looks inside any bucket that could hold the best threshold.
"""

import numpy as np

from whytree.core.grow.kernels.compiler import kernel, step
from whytree.core.grow.kernels.layout import MAX_BUCKETS, Array, Buckets, value_of

MAX_EDGES = MAX_BUCKETS - 2  # one more bucket takes all above the last edge, and one the missing values
_COMMON = 64  # a value is common if it fills this part of a column

# Buckets narrow towards both ends of a column, where a few rows move a gain most.
_QUANTILES = np.sin(np.linspace(0, np.pi / 2, MAX_EDGES + 1)[1:]) ** 2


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
    """`ordered` is (columns, values), each row ascending with NaN last; `complete` says that it is no mere sample."""
    for column in range(len(ordered)):
        n_edges[column] = _edges_of(ordered[column], complete, edges[column])


@step
def _search_block(edges: Array, n_buckets: int, values: Array, found: Array) -> None:
    """A binary search for all `values` at once, a step at a time, so that no branch or load waits for another."""
    for i in range(len(values)):
        found[i] = 0
    stride = MAX_BUCKETS >> 1
    while stride:
        if stride < n_buckets - 1:
            probes = edges[stride - 1 :]
            for i in range(len(values)):
                found[i] += stride * (values[i] > probes[found[i]])
        stride >>= 1


@kernel
def assign_buckets(buckets: Buckets, first: int, last: int, values: Array, found: Array) -> None:
    """Fill `buckets.codes[first:last]`, and mark the mixed buckets. `values` and `found` are room for one block."""
    for start in range(first, last, len(values)):
        size = min(len(values), last - start)
        for feature in range(len(buckets.columns)):
            edges, mixed, n_buckets = buckets.edges[feature], buckets.mixed[feature], buckets.columns[feature].n_buckets
            codes = buckets.codes[start:, feature]
            for i in range(size):
                values[i] = value_of(buckets, start + i, feature)
            _search_block(edges, n_buckets, values[:size], found)
            for i in range(size):
                codes[i] = found[i] if values[i] == values[i] else n_buckets - 1
                mixed[found[i]] |= values[i] < edges[found[i]]
