"""Histograms: a node's weight and sums in each bucket.

A large node keeps a histogram of all its columns, and hands it to its larger child less the smaller one's rows. A
small node would spend its time on empty buckets, so it counts one column at a time and visits only those it fills.
"""

from typing import NamedTuple

import numpy as np

from whytree.core.kit.prefetching import prefetch
from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.gains import CutTable
from whytree.core.learn.exact.kernels.intrinsics import add_pair, lowest_bit, take_flags
from whytree.core.learn.exact.kernels.layout import (
    MAX_BUCKETS,
    NONE,
    WEIGHT,
    Array,
    Buckets,
    FitJob,
    FitRows,
    FitRules,
    Record,
    column_buckets,
    rows_at,
    weight_of,
)

_COLUMNS_AT_ONCE = 24  # their buckets stay in the nearest caches
_AHEAD = 16  # rows: about as many as are added while one arrives from memory
_DIGITS_TO_SPARE = 1e-3  # sums that subtraction has shrunk by more than this are added up afresh


class Histograms(NamedTuple):
    """One thread's pool of histograms for large nodes, and its room to count one column of a small node."""

    cells: Array  # float64 (histograms, buckets of all columns * width)
    in_use: Array  # bool (histograms)
    min_rows: int  # of a node that keeps one
    column: Array  # float64 (buckets or categories * width): one column of a node; zero between uses
    flags: Array  # uint8 (MAX_BUCKETS): the buckets of `column` that are filled


class Sums(NamedTuple):
    """One thread's working memory for the criteria that depend only on sums."""

    histograms: Histograms
    filled: Array  # uint8 (MAX_BUCKETS): the buckets in which the node has rows, for the column last tabulated
    outer: CutTable  # between buckets, or between categories
    inner: CutTable  # inside a bucket, or between subsets of categories
    best_bound: Array  # float64 (columns): the highest bound of a bucket that has not been opened


@inline_step
def add_row(cells: Array, cell: int, rules: FitRules, label: int, weight: float, amount: float, count: float) -> None:
    """Add one row to the slots that begin at `cell`."""
    if rules.n_sums == 1:
        add_pair(cells, cell, weight, amount)
    else:
        cells[np.uint64(cell + WEIGHT)] += weight
        cells[np.uint64(cell + 1 + label)] += weight
    if rules.count_slot != WEIGHT:
        cells[np.uint64(cell + rules.count_slot)] += count


@step
def add_rows(buckets: Buckets, rules: FitRules, node: Record, rows: FitRows, sign: float, cells: Array) -> None:
    """Add `rows` to a histogram, or with a `sign` of -1 take them out, in the node's unit and from its origin."""
    unit = node.unit
    origin = node.origin
    n_columns = len(buckets.columns)
    last = len(rows.index) - 1
    for first in range(0, n_columns, _COLUMNS_AT_ONCE):
        columns = buckets.columns[first : first + _COLUMNS_AT_ONCE]
        for i in range(len(rows.index)):
            coming = rows.index[min(i + _AHEAD, last)] * n_columns + first
            prefetch(buckets.by_row, coming)
            prefetch(buckets.by_row, coming + len(columns) - 1)
            own, target, weight = buckets.by_row[rows.index[i]], rows.target[i], sign * weight_of(rows, i)
            label, amount = int(target), (target * unit - origin) * weight
            if rules.width == 2:  # the usual case, as a loop with nothing to decide
                for k in range(len(columns)):
                    add_pair(cells, 2 * (columns[k].first_cell + own[np.uint64(first + k)]), weight, amount)
                continue
            for k in range(len(columns)):
                cell = (columns[k].first_cell + own[np.uint64(first + k)]) * rules.width
                add_row(cells, cell, rules, label, weight, amount, sign)


@step
def _claim(histograms: Histograms) -> int:
    """A histogram of zeros, or NONE if all are in use."""
    for free in range(len(histograms.in_use)):
        if not histograms.in_use[free]:
            histograms.in_use[free] = True
            cells = histograms.cells[free]
            for i in range(len(cells)):
                cells[i] = 0.0
            return free
    return NONE


@inline_step
def release(histograms: Histograms, node: Record) -> None:
    """Return a node's histogram to the pool, if it has one."""
    if node.histogram != NONE:
        histograms.in_use[node.histogram] = False
        node.histogram = NONE


@inline_step
def _magnitude(node: Record) -> float:
    return node.weight * (node.high - node.low)


@step
def open_histogram(job: FitJob, histograms: Histograms, node: Record, rows: FitRows) -> None:
    """Give a large node a histogram, unless it has inherited one."""
    if node.histogram == NONE and node.samples >= histograms.min_rows:
        node.histogram = _claim(histograms)
        node.magnitude = _magnitude(node)
        if node.histogram != NONE:
            add_rows(job.buckets, job.rules, node, rows, 1.0, histograms.cells[node.histogram])


@inline_step
def _may_inherit(rules: FitRules, histograms: Histograms, parent: Record, child: Record) -> bool:
    """Whether a child wants a histogram, and subtraction from its parent's would leave enough digits."""
    if child.settled or child.samples < histograms.min_rows or child.unit != parent.unit:
        return False
    whole_numbers = rules.n_classes > 0 and rules.count_slot == WEIGHT
    return whole_numbers or _magnitude(child) >= _DIGITS_TO_SPARE * parent.magnitude


def hand_down_sums(sums: Sums, job: FitJob, parent: Record, smaller: Record, larger: Record) -> None:
    """Turn a parent's histogram into those of its two children, at the cost of the smaller one's rows."""
    histograms = sums.histograms
    if parent.histogram == NONE or not _may_inherit(job.rules, histograms, parent, larger):
        return
    cells = histograms.cells[parent.histogram]
    rows = rows_at(job.rows, smaller.depth, smaller.start, smaller.samples)
    larger.histogram = parent.histogram
    larger.origin = parent.origin
    larger.magnitude = parent.magnitude
    parent.histogram = NONE
    if _may_inherit(job.rules, histograms, parent, smaller):
        smaller.histogram = _claim(histograms)
    if smaller.histogram == NONE:
        add_rows(job.buckets, job.rules, parent, rows, -1.0, cells)
        return
    smaller.origin = parent.origin
    smaller.magnitude = parent.magnitude
    own = histograms.cells[smaller.histogram]
    add_rows(job.buckets, job.rules, parent, rows, 1.0, own)
    for i in range(len(cells)):
        cells[i] -= own[i]


@inline_step
def _count_column(
    bucket_of: Array, rules: FitRules, node: Record, rows: FitRows, histograms: Histograms, filled: Array
) -> int:
    """Count one column of a small node, list the buckets that it fills, and return their number."""
    unit = node.unit
    origin = node.origin
    for i in range(len(rows.index)):
        bucket, target, weight = bucket_of[rows.index[i]], rows.target[i], weight_of(rows, i)
        histograms.flags[bucket] = 1
        amount = (target * unit - origin) * weight
        add_row(histograms.column, bucket * rules.width, rules, int(target), weight, amount, 1.0)
    n_filled = 0
    for first in range(0, MAX_BUCKETS, 64):
        bits = take_flags(histograms.flags, first)
        while bits:
            filled[np.uint64(n_filled)] = first + lowest_bit(bits)
            n_filled += 1
            bits &= bits - 1
    return n_filled


@step
def tabulate(buckets: Buckets, rules: FitRules, node: Record, rows: FitRows, feature: int, sums: Sums) -> int:
    """List the buckets that the node fills in one column, and return their number.

    Cut j of `sums.outer` then sends the first j of them left.
    """
    histograms = sums.histograms
    filled = sums.filled
    column = buckets.columns[feature]
    width = rules.width
    small = node.histogram == NONE
    if small:
        cells = histograms.column
        bucket_of = column_buckets(buckets, feature, len(rows.index))[0]
        n_filled = _count_column(bucket_of, rules, node, rows, histograms, filled)
    else:
        cells = histograms.cells[node.histogram, column.first_cell * width :]
        n_filled = 0
        for bucket in range(column.n_buckets):
            filled[np.uint64(n_filled)] = bucket
            n_filled += cells[np.uint64(bucket * width + rules.count_slot)] > 0
    for slot in range(width):
        left, running = sums.outer.left[slot], 0.0
        left[0] = 0.0
        for j in range(n_filled):
            cell = np.uint64(filled[j] * width + slot)
            running += cells[cell]
            left[j + 1] = running
            if small:
                cells[cell] = 0.0
        sums.outer.total[slot] = sums.inner.total[slot] = running
    return n_filled


@step
def accumulate(rules: FitRules, node: Record, rows: FitRows, picks: Array, left: Array) -> None:
    """Continue the cuts from `left[:, 0]`: cut j sends the first j of the picked rows left as well."""
    unit = node.unit
    origin = node.origin
    for slot in range(rules.width):
        running = left[slot, 0]
        for j in range(len(picks)):
            target, weight = rows.target[picks[j]], weight_of(rows, picks[j])
            if slot == WEIGHT:
                running += weight
            elif slot == rules.count_slot:
                running += 1.0
            elif rules.n_sums == 1:
                running += (target * unit - origin) * weight
            else:
                running += weight * (target == slot - 1)
            left[slot, j + 1] = running
