"""Gini, entropy, error and squared error: a node's figures, and its best split."""

import math

import numpy as np

from whytree.core.learn.exact.kernels.categories import search_category
from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.gains import gain_scale, is_allowed
from whytree.core.learn.exact.kernels.histograms import Sums, accumulate, open_histogram, release, tabulate
from whytree.core.learn.exact.kernels.layout import (
    ABSOLUTE_ERROR,
    ENTROPY,
    ERROR,
    Array,
    Job,
    Record,
    Rows,
    Rules,
    Scratch,
    beats,
    weight_of,
)
from whytree.core.learn.exact.kernels.machine import log2
from whytree.core.learn.exact.kernels.thresholds import score_rows, search_number

_ORDINARY = 1e60  # targets of this size or its inverse can be summed and squared as they are


@step
def measure_targets(node: Record, rows: Rows) -> None:
    """Set the node's weight, unit, and lowest and highest target, with the mean as its origin."""
    low = high = rows.target[0]
    for i in range(len(rows.target)):
        low, high = min(low, rows.target[i]), max(high, rows.target[i])
    size, unit = max(-low, high), 1.0
    if size > _ORDINARY or 0 < size < 1 / _ORDINARY:
        unit = math.ldexp(1.0, min(-math.frexp(size)[1], 1000))
    low, high, weight, above = low * unit, high * unit, 0.0, 0.0
    for i in range(len(rows.target)):
        weight += weight_of(rows, i)
        above += weight_of(rows, i) * (rows.target[i] * unit - low)
    node.weight, node.unit, node.low, node.high = weight, unit, low, high
    node.origin = min(low + above / weight, high)


@inline_step
def comparable_impurity(rules: Rules, node: Record) -> float:
    """A node's impurity in the root's unit."""
    shrink = rules.root_unit / node.unit
    return node.impurity * shrink * (1.0 if rules.criterion == ABSOLUTE_ERROR else shrink)


@inline_step
def is_explained(rules: Rules, node: Record) -> bool:
    """Whether a constant leaf is exact, or has removed the `purity` share of the root's impurity."""
    return node.low == node.high or 1 - comparable_impurity(rules, node) / rules.root_impurity >= rules.purity


@step
def _describe_mean(rules: Rules, node: Record, rows: Rows, value: Array) -> None:
    measure_targets(node, rows)
    unit, mean, squares = node.unit, node.origin, 0.0
    for i in range(len(rows.target)):
        deviation = rows.target[i] * unit - mean
        squares += weight_of(rows, i) * deviation * deviation
    value[0], node.impurity = mean / unit, squares / node.weight
    node.settled = is_explained(rules, node)


@inline_step
def _count_classes(labels: Array, counts: Array) -> None:
    if len(counts) == 2:  # a plain sum vectorises
        second = 0
        for i in range(len(labels)):
            second += labels[i] != 0
        counts[0], counts[1] = len(labels) - second, second
        return
    for i in range(len(labels)):
        counts[np.uint32(labels[i])] += 1


@step
def _describe_classes(rules: Rules, node: Record, rows: Rows, value: Array, counts: Array) -> None:
    for label in range(rules.n_classes):
        value[label] = counts[label] = 0
    _count_classes(rows.target, counts)
    for i in range(len(rows.weight)):
        value[np.uint32(rows.target[i])] += rows.weight[i]
    weight = gini = entropy = most = 0.0
    for label in range(rules.n_classes):
        value[label] = value[label] if len(rows.weight) else counts[label]
        weight += value[label]
    present = 0
    for label in range(rules.n_classes):
        share = value[label] / weight
        if counts[label]:
            present, most = present + 1, max(most, value[label])
            gini += share * ((weight - value[label]) / weight)
            entropy -= share * log2(share) if rules.criterion == ENTROPY else 0.0
        value[label] = share
    node.weight, node.unit, node.low, node.high, node.origin = weight, 1.0, 0.0, 1.0, 0.0
    node.impurity = (weight - most) / weight if rules.criterion == ERROR else gini
    if rules.criterion == ENTROPY:
        node.impurity = entropy
    node.settled = present == 1 or 1 - gini >= rules.purity - 1e-15


def describe_sums(sums: Sums, job: Job, node: Record, rows: Rows, value: Array, counts: Array) -> None:
    if job.rules.n_classes:
        _describe_classes(job.rules, node, rows, value, counts)
    else:
        _describe_mean(job.rules, node, rows, value)


@inline_step
def _most_hopeful(hope: Array, features: Array) -> int:
    """Opening this column first raises the gain to beat soonest, and spares opening others."""
    chosen, most = features[0], -np.inf
    for feature in features:
        chosen, most = (feature, hope[feature]) if hope[feature] > most else (chosen, most)
    return chosen


def search_sums(sums: Sums, job: Job, node: Record, rows: Rows, features: Array, scratch: Scratch) -> None:
    best, perfect = scratch.best[0], node.weight * node.impurity / gain_scale(job.rules)
    open_histogram(job, sums.histograms, node, rows)
    for turn in range(2 * len(features) + 1):
        # Every feature's edges; then inside the buckets of the most hopeful, and of any other that still has hope.
        inside, again = turn >= len(features), turn - len(features) - 1
        feature = _most_hopeful(sums.hope, features) if again == -1 else features[again if inside else turn]
        hope, sums.hope[feature] = sums.hope[feature] if inside else perfect, -np.inf
        if hope == -np.inf or not beats(best, hope, feature, -np.inf):
            continue
        n_filled = tabulate(job.buckets, job.rules, node, rows, feature, sums)
        if job.buckets.columns[feature].categorical:
            search_category(job, node, rows, feature, n_filled, sums, scratch)
        else:
            search_number(job, node, rows, feature, n_filled, inside, sums, scratch)


def release_sums(sums: Sums, node: Record) -> None:
    release(sums.histograms, node)


def sums_along(sums: Sums, job: Job, node: Record, rows: Rows, picks: Array, sign: int, gains: Array) -> None:
    rules, cuts = job.rules, sums.inner
    for slot in range(rules.width):
        cuts.total[slot] = cuts.left[slot, 0] = 0.0
    for first in range(0, len(picks), len(cuts.gain) - 1):
        some = picks[first : first + len(cuts.gain) - 1]
        accumulate(rules, node, rows, some, cuts.left)
        for slot in range(rules.width):
            cuts.total[slot] += cuts.left[slot, len(some)]
    first = size = 0
    while first < len(picks):
        size = score_rows(rules, node, rows, picks[first:], cuts, size)
        for j in range(1, size + 1):
            gains[first + j] = cuts.gain[j] * gain_scale(rules) if is_allowed(rules, node, cuts, j, sign) else -np.inf
        first += size
