"""Choosing each column's buckets, and finding every value's.

Buckets decide only how fast the search is. It looks inside any bucket that could hold the best threshold.
"""

from typing import Any

import numpy as np

from whytree.core.kit.prefetching import prefetch
from whytree.core.learn.exact.kernels.compiler import inline_step, kernel, step
from whytree.core.learn.exact.kernels.layout import MAX_BUCKETS, Array, Buckets, Record, as_int, value_of

MAX_EDGES = MAX_BUCKETS - 2  # one more bucket takes all above the last edge, and one the missing values
_COMMON = 64  # a value is common if it fills this part of a column
_BLOCK = 256  # rows; they stay in cache while each of their columns has its turn

# A guide divides a column's range into equal cells. Where values lie evenly, few edges share a cell.
GUIDE_CELLS = 2048
GUIDE = np.dtype(
    [
        ("low", "f8"),
        ("scale", "f8"),  # cells to a unit
        ("stride", "i8"),  # a power of two from which a binary search reaches past all the edges of any one cell
        ("first", "u1", (GUIDE_CELLS,)),  # the number of edges in earlier cells
    ],
    align=True,
)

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


@inline_step
def _cell_of(value: float, low: float, scale: float) -> Any:
    """Never falls as the value rises, however it rounds or overflows. NaN is in cell 0."""
    place = (value - low) * scale
    place = place if place > 0 else 0.0
    return np.uint32(place if place < GUIDE_CELLS - 1 else GUIDE_CELLS - 1)


@step
def _make_guide(edges: Array, guide: Record) -> None:
    low, high = (edges[0], edges[-1]) if len(edges) else (0.0, 0.0)
    if not 0 < (GUIDE_CELLS - 1) / (high - low) < np.inf:  # no range to divide: all is one cell, or nearly
        low, high = 0.0, 1.0
    guide.low, guide.scale, guide.stride = low, (GUIDE_CELLS - 1) / (high - low), 1
    passed = 0
    for cell in range(GUIDE_CELLS):
        guide.first[cell] = first = passed
        while passed < len(edges) and _cell_of(edges[passed], guide.low, guide.scale) == cell:
            passed += 1
        while 2 * guide.stride <= passed - first:
            guide.stride *= 2


@kernel
def choose_edges(ordered: Array, complete: bool, edges: Array, n_edges: Array) -> None:
    """`ordered` is (columns, values), each row ascending with NaN last; `complete` says that it is no mere sample."""
    for column in range(len(ordered)):
        n_edges[column] = _edges_of(ordered[column], complete, edges[column])


@kernel
def make_guides(buckets: Buckets, guides: Array) -> None:
    for feature in range(len(guides)):
        _make_guide(buckets.edges[feature, : buckets.columns[feature].n_buckets - 2], guides[feature])


@inline_step
def _bucket_of(edges: Array, guide: Record, low: float, scale: float, stride: int, value: float) -> Any:
    """A binary search from the first bucket of the value's cell, with no branch that depends on the value."""
    found = np.uint64(guide.first[_cell_of(value, low, scale)])
    while stride > 1:
        found += np.uint64(stride * (value > edges[np.uint8(min(as_int(found) + stride - 1, MAX_BUCKETS - 1))]))
        stride >>= 1
    return found + np.uint64(value > edges[found])


@kernel
def assign_buckets(buckets: Buckets, guides: Array, first: int, last: int) -> None:
    """Fill in the codes of the rows from `first` to before `last`, and mark the mixed buckets."""
    for start in range(first, last, _BLOCK):
        size = min(_BLOCK, last - start)
        for feature in range(len(guides)):
            edges, mixed, guide = buckets.edges[feature], buckets.mixed[feature], guides[feature]
            low, scale, stride, missing = guide.low, guide.scale, guide.stride, buckets.columns[feature].n_buckets - 1
            across, down = buckets.codes[start:, feature], buckets.codes_by_column[feature, start:]
            for i in range(size):
                if buckets.column_step == 1:  # as much of the next block as this step reads of this one
                    prefetch(buckets.values, (start + _BLOCK) * buckets.row_step + feature * _BLOCK + i)
                value = value_of(buckets, start + i, feature)
                found = _bucket_of(edges, guide, low, scale, as_int(stride), value)
                across[i] = down[i] = as_int(found) if value == value else missing
                mixed[found] |= value < edges[found]
