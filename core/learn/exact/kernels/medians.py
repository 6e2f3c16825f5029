"""Absolute error: each node predicts its weighted median.

Rows start in order of their targets and splits keep that order, so a row's position in its node is its rank.
"""

from typing import Any, NamedTuple

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.intrinsics import add_pair
from whytree.core.learn.exact.kernels.layout import Array, FitJob, FitRows, Record, weight_of
from whytree.core.learn.exact.kernels.sums import is_explained, measure_targets

_EVEN = 1e-12  # two sides weigh the same if they differ by less than this share


class Prefixes(NamedTuple):
    """Room for a criterion that follows a node's rows one at a time. Every array has one entry a row, and one more."""

    loss: Array  # float64 (2, rows): of the first so many rows, and of the last so many
    value: Array  # float64 (2, rows): what those would predict
    gains: Array  # float64
    order: Array  # uint32: positions within the node
    members: Array  # uint32: positions within the node, by group
    ends: Array  # uint32: of each group in `members`


class Medians(NamedTuple):
    """One thread's working memory for absolute error."""

    prefixes: Prefixes
    fenwick: Array  # float64 (2 * (rows + 1)): a Fenwick tree by rank, of pairs of weight and weighted target
    links: Array  # uint32 (2, rows + 2): the ranks below and above each in a linked list; both counted from 1


def describe_median(medians: Medians, job: FitJob, node: Record, rows: FitRows, value: Array, counts: Array) -> None:
    """Work out a node's weighted median, and its mean absolute error, from its rows."""
    measure_targets(node, rows)
    rank = 0
    reached = weight_of(rows, 0)
    half = node.weight / 2
    while reached < half * (1 - _EVEN):
        rank += 1
        reached += weight_of(rows, rank)
    above = rank + (reached <= half * (1 + _EVEN))
    median = (rows.target[rank] * node.unit + rows.target[above] * node.unit) / 2
    deviations = 0.0
    for i in range(len(rows.target)):
        deviations += weight_of(rows, i) * abs(rows.target[i] * node.unit - median)
    value[0] = median / node.unit
    node.origin = median
    node.impurity = deviations / node.weight
    node.settled = is_explained(job.rules, node)


@inline_step
def _descend(fenwick: Array, size: int, top: int, limit: float) -> tuple[int, float, float]:
    """The rank at which the weight so far reaches `limit`, with the weight and the weighted targets below it."""
    rank = 0
    weight = 0.0
    amount = 0.0
    stride = top
    while stride:
        probe = min(rank + stride, size)  # the last rank is never passed, so its entry can stand for those beyond
        passed = (probe < size) & (weight + fenwick[2 * probe] < limit)
        rank += stride * passed
        weight += fenwick[2 * probe] * passed
        amount += fenwick[2 * probe + 1] * passed
        stride >>= 1
    return rank, weight, amount


@step
def _add_weighted_rows(
    fenwick: Array, node: Record, rows: FitRows, picks: Array, loss: Array, value: Array, valued: bool
) -> None:
    """Add the picks one at a time, and note the loss after each.

    One heavy row can move a weighted median any distance, so each is searched for afresh.
    """
    size = len(rows.target)
    top = 1
    unit = node.unit
    origin = node.origin
    for i in range(2 * size + 2):
        fenwick[i] = 0.0
    while 2 * top < size:
        top *= 2
    weight = amount = 0.0
    for j in range(len(picks)):
        own_weight = rows.weight[picks[j]]
        own_amount = own_weight * (rows.target[picks[j]] * unit - origin)
        weight, amount, entry = weight + own_weight, amount + own_amount, picks[j] + 1
        while entry <= size:
            add_pair(fenwick, 2 * entry, own_weight, own_amount)
            entry += entry & -entry
        rank, weight_below, amount_below = _descend(fenwick, size, top, weight / 2 * (1 - _EVEN))
        median = rows.target[rank] * unit - origin
        loss[j + 1] = amount - 2 * amount_below + median * (2 * weight_below - weight)
        if valued:
            above = _descend(fenwick, size, top, weight / 2 * (1 + _EVEN))[0]
            value[j + 1] = rows.target[rank] / 2 + rows.target[above] / 2


@inline_step
def _link(lower: Array, higher: Array, size: int, picks: Array) -> None:
    """Chain the picked ones of `size` ranks between the ends 0 and size + 1."""
    for rank in range(size + 1):
        lower[rank] = 0
    for j in range(len(picks)):
        lower[picks[j] + 1] = 1
    last = 0
    for rank in range(1, size + 1):
        if lower[rank]:
            lower[rank], higher[last], last = last, rank, rank
    lower[size + 1] = last
    higher[last] = size + 1


@inline_step
def _deviation(node: Record, rows: FitRows, rank: Any) -> float:
    return rows.target[np.uint64(rank - 1)] * node.unit - node.origin


@step
def _remove_rows(links: Array, node: Record, rows: FitRows, picks: Array, loss: Array, value: Array) -> None:
    """Start with all the picks and take them away, last first. Each moves the median by one row at most.

    `middle` is the lower median of the `count` rows left. Before it come `n_below` of them, which sum to `below`.
    """
    lower = links[0]
    higher = links[1]
    _link(lower, higher, len(rows.target), picks)
    middle = higher[0]
    n_below = 0
    below = 0.0
    total = 0.0
    for j in range(len(picks)):
        total += _deviation(node, rows, picks[j] + 1)
    for count in range(len(picks), 0, -1):
        while n_below < (count - 1) >> 1:
            middle, n_below, below = higher[middle], n_below + 1, below + _deviation(node, rows, middle)
        if n_below > (count - 1) >> 1:
            middle = lower[middle]
            n_below, below = n_below - 1, below - _deviation(node, rows, middle)
        loss[count] = total - 2 * below + _deviation(node, rows, middle) * (2 * n_below - count)
        value[count] = rows.target[middle - 1] / 2 + rows.target[(middle if count & 1 else higher[middle]) - 1] / 2
        gone = np.uint32(picks[count - 1] + 1)
        deviation, precedes = _deviation(node, rows, gone), gone < middle
        total, n_below, below = total - deviation, n_below - precedes, below - precedes * deviation
        middle = higher[middle] if gone == middle else middle
        higher[lower[gone]], lower[higher[gone]] = higher[gone], lower[gone]


def median_losses(
    medians: Medians, job: FitJob, node: Record, rows: FitRows, picks: Array, loss: Array, value: Array, valued: bool
) -> None:
    """Set loss[j] and, if `valued`, value[j] for the first j of the picked rows."""
    if len(rows.weight):
        _add_weighted_rows(medians.fenwick, node, rows, picks, loss, value, valued)
    else:
        _remove_rows(medians.links, node, rows, picks, loss, value)
