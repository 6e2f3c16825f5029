"""Absolute error: each node predicts its weighted median.

Rows start in order of their targets and splits keep that order, so a row's position in its node is its rank.
"""

from typing import NamedTuple

from whytree.core.grow.kernels.compiler import inline_step
from whytree.core.grow.kernels.layout import Array, Job, Record, Rows, weight_of
from whytree.core.grow.kernels.machine import add_pair
from whytree.core.grow.kernels.sums import is_explained, measure_targets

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
    prefixes: Prefixes
    fenwick: Array  # float64 (2 * (rows + 1)): a Fenwick tree by rank, of pairs of weight and weighted target


def describe_median(medians: Medians, job: Job, node: Record, rows: Rows, value: Array, counts: Array) -> None:
    measure_targets(node, rows)
    rank, reached, half = 0, weight_of(rows, 0), node.weight / 2
    while reached < half * (1 - _EVEN):
        rank += 1
        reached += weight_of(rows, rank)
    above = rank + (reached <= half * (1 + _EVEN))
    median, deviations = (rows.target[rank] * node.unit + rows.target[above] * node.unit) / 2, 0.0
    for i in range(len(rows.target)):
        deviations += weight_of(rows, i) * abs(rows.target[i] * node.unit - median)
    value[0], node.origin, node.impurity = median / node.unit, median, deviations / node.weight
    node.settled = is_explained(job.rules, node)


@inline_step
def _descend(fenwick: Array, size: int, top: int, limit: float) -> tuple[int, float, float]:
    """The rank at which the weight so far reaches `limit`, with the weight and the weighted targets below it."""
    rank, weight, amount, stride = 0, 0.0, 0.0, top
    while stride:
        probe = min(rank + stride, size)  # the last rank is never passed, so its entry can stand for those beyond
        passed = (probe < size) & (weight + fenwick[2 * probe] < limit)
        rank += stride * passed
        weight += fenwick[2 * probe] * passed
        amount += fenwick[2 * probe + 1] * passed
        stride >>= 1
    return rank, weight, amount


def median_losses(
    medians: Medians, job: Job, node: Record, rows: Rows, picks: Array, loss: Array, value: Array, valued: bool
) -> None:
    fenwick, size, top, unit, origin = medians.fenwick, len(rows.target), 1, node.unit, node.origin
    for i in range(2 * size + 2):
        fenwick[i] = 0.0
    while 2 * top < size:
        top *= 2
    weight = amount = 0.0
    for j in range(len(picks)):
        own_weight = weight_of(rows, picks[j])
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
