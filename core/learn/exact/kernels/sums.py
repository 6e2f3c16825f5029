"""Gini, entropy, error and squared error: a node's figures, and its best split."""

import math

import numpy as np

from whytree.core.learn.exact.kernels.categories import search_category
from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.gains import gain_scale, is_allowed
from whytree.core.learn.exact.kernels.histograms import Sums, accumulate, open_histogram, release, tabulate
from whytree.core.learn.exact.kernels.intrinsics import log2
from whytree.core.learn.exact.kernels.layout import (
    ABSOLUTE_ERROR,
    ENTROPY,
    ERROR,
    Array,
    FitJob,
    FitRows,
    FitRules,
    Record,
    Workspace,
    beats,
    weight_of,
)
from whytree.core.learn.exact.kernels.thresholds import score_rows, search_number

_ORDINARY = 1e60  # targets of this size or its inverse can be summed and squared as they are


@step
def measure_targets(node: Record, rows: FitRows) -> None:
    """Set the node's weight, unit, and lowest and highest target, with the mean as its origin."""
    low = high = rows.target[0]
    for i in range(len(rows.target)):
        low, high = min(low, rows.target[i]), max(high, rows.target[i])
    size = max(-low, high)
    unit = 1.0
    if size > _ORDINARY or 0 < size < 1 / _ORDINARY:
        unit = math.ldexp(1.0, min(-math.frexp(size)[1], 1000))
    low = low * unit
    high = high * unit
    weight = 0.0
    above = 0.0
    for i in range(len(rows.target)):
        weight += weight_of(rows, i)
        above += weight_of(rows, i) * (rows.target[i] * unit - low)
    node.weight = weight
    node.unit = unit
    node.low = low
    node.high = high
    node.origin = min(low + above / weight, high)


@inline_step
def comparable_impurity(rules: FitRules, node: Record) -> float:
    """A node's impurity in the root's unit."""
    shrink = rules.root_unit / node.unit
    return node.impurity * shrink * (1.0 if rules.criterion == ABSOLUTE_ERROR else shrink)


@inline_step
def is_explained(rules: FitRules, node: Record) -> bool:
    """Whether a constant leaf is exact, or has removed the `purity` share of the root's impurity."""
    return node.low == node.high or 1 - comparable_impurity(rules, node) / rules.root_impurity >= rules.purity


@step
def _describe_mean(rules: FitRules, node: Record, rows: FitRows, value: Array) -> None:
    """Set a regression node's mean and variance."""
    measure_targets(node, rows)
    unit = node.unit
    mean = node.origin
    squares = 0.0
    for i in range(len(rows.target)):
        deviation = rows.target[i] * unit - mean
        squares += weight_of(rows, i) * deviation * deviation
    value[0] = mean / unit
    node.impurity = squares / node.weight
    node.settled = is_explained(rules, node)


@inline_step
def _count_classes(labels: Array, counts: Array) -> None:
    if len(counts) == 2:  # a plain sum vectorises
        second = 0
        for i in range(len(labels)):
            second += labels[i] != 0
        counts[0] = len(labels) - second
        counts[1] = second
        return
    for i in range(len(labels)):
        counts[np.uint32(labels[i])] += 1


@step
def _describe_classes(rules: FitRules, node: Record, rows: FitRows, value: Array, counts: Array) -> None:
    """Set a classification node's counts, class shares and impurity."""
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
    node.weight = weight
    node.unit = 1.0
    node.low = 0.0
    node.high = 1.0
    node.origin = 0.0
    node.impurity = (weight - most) / weight if rules.criterion == ERROR else gini
    if rules.criterion == ENTROPY:
        node.impurity = entropy
    node.settled = present == 1 or 1 - gini >= rules.purity - 1e-15


def describe_sums(sums: Sums, job: FitJob, node: Record, rows: FitRows, value: Array, counts: Array) -> None:
    """Work out a node's value, counts and impurity from its rows."""
    if job.rules.n_classes:
        _describe_classes(job.rules, node, rows, value, counts)
    else:
        _describe_mean(job.rules, node, rows, value)


@inline_step
def _highest_bound(best_bound: Array, features: Array) -> int:
    """The column with the highest bound. Opening it first raises the gain to beat soonest, and spares others."""
    chosen = features[0]
    most = -np.inf
    for feature in features:
        chosen, most = (feature, best_bound[feature]) if best_bound[feature] > most else (chosen, most)
    return chosen


def search_sums(sums: Sums, job: FitJob, node: Record, rows: FitRows, features: Array, scratch: Workspace) -> None:
    """Find a node's best split among `features`, and leave it in `scratch.best`."""
    best = scratch.best[0]
    perfect = node.weight * node.impurity / gain_scale(job.rules)
    open_histogram(job, sums.histograms, node, rows)
    for turn in range(2 * len(features) + 1):
        # Every feature's edges; then inside the buckets of the highest bound, and of any that could still win.
        inside = turn >= len(features)
        if not inside:
            feature = features[turn]
        elif turn == len(features):
            feature = _highest_bound(sums.best_bound, features)
        else:
            feature = features[turn - len(features) - 1]
        bound = sums.best_bound[feature] if inside else perfect
        sums.best_bound[feature] = -np.inf
        if bound == -np.inf or not beats(best, bound, feature, -np.inf):
            continue
        n_filled = tabulate(job.buckets, job.rules, node, rows, feature, sums)
        if job.buckets.columns[feature].categorical:
            search_category(job, node, rows, feature, n_filled, sums, scratch)
        else:
            search_number(job, node, rows, feature, n_filled, inside, sums, scratch)


def release_sums(sums: Sums, node: Record) -> None:
    """Free the histogram of a node that is finished."""
    release(sums.histograms, node)


def sums_along(sums: Sums, job: FitJob, node: Record, rows: FitRows, picks: Array, sign: int, gains: Array) -> None:
    """Set gains[j] for sending the first j of the picked rows left, or to -inf if that is not allowed."""
    rules = job.rules
    cuts = sums.inner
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
