"""The gains of the criteria that depend only on sums: Gini, entropy, error and squared error.

All loops here run along the cuts of one table, without branches, so that they vectorise.

Between two neighbouring cuts lie the rows of one bucket, in an order that is not yet known. Whatever it is, a
threshold among them leaves a weight and a sum on the left that lie in a parallelogram: its corners are the two cuts,
and the two points reached by taking all the highest targets first or last. A gain is convex in that weight and sum,
so none inside the bucket is above the best corner's.
"""

from typing import NamedTuple

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.intrinsics import log2
from whytree.core.learn.exact.kernels.layout import (
    ENTROPY,
    ERROR,
    WEIGHT,
    Array,
    FitRules,
    Record,
    is_bound,
    keeps_order,
    weighs_enough,
)

_TINY = 1e-200  # stands in for an empty side, so that its term is 0 and not NaN
_LOST = 1e-15  # a share of a node's weight that rounding can lose


class CutTable(NamedTuple):
    """Candidate splits of one node in two."""

    left: Array  # float64 (width, cuts): the slots of the rows that each sends left
    total: Array  # float64 (width): the slots of the whole node
    gain: Array  # float64 (cuts)
    bound: Array  # float64 (cuts): no gain between this cut and the next is higher
    spare: Array  # float64 (2, cuts)


@inline_step
def _surprise(found: float, expected: float) -> float:
    """One class's part of a gain in entropy, from its weight on one side and the weight that chance would give."""
    return found * log2(max(found, _TINY) / max(expected, _TINY))


@inline_step
def _term(entropy: bool, weight: float, amount: float, total: float, mean: float) -> float:
    """One sum's part of the gain, if `weight` of the node's `total` goes left with `amount` of the sum."""
    if entropy:
        return _surprise(amount, weight * mean) + _surprise(total * mean - amount, (total - weight) * mean)
    excess = amount - weight * mean
    return excess * excess * total / max(weight * (total - weight), _LOST * total * total)


@inline_step
def _add_terms(
    entropy: bool, weight: Array, amount: Array, total: float, mean: float, terms: Array, gain: Array
) -> None:
    """Add one sum's part to the gain of every cut."""
    for j in range(len(weight)):
        terms[j] = _term(entropy, weight[j], amount[j], total, mean)
        gain[j] += terms[j]


@inline_step
def _add_bounds(
    entropy: bool, weight: Array, amount: Array, total: float, mean: float, low: float, high: float, cuts: CutTable
) -> None:
    """Add one sum's part to the bound of every bucket: the best of its parallelogram's corners."""
    terms = cuts.spare[0]
    per_range = 1.0 / (high - low)
    for j in range(len(weight) - 1):
        inside = weight[j + 1] - weight[j]
        at_high = (amount[j + 1] - amount[j] - inside * low) * per_range
        at_low = inside - at_high
        high_first = _term(entropy, weight[j] + at_high, amount[j] + at_high * high, total, mean)
        low_first = _term(entropy, weight[j] + at_low, amount[j] + at_low * low, total, mean)
        cuts.bound[j] += max(max(terms[j], terms[j + 1]), max(high_first, low_first))


@step
def _first_class(cuts: CutTable, n_cuts: int) -> None:
    """Put the first class's weights in `spare[1]`, since of two classes only the second is summed."""
    for j in range(n_cuts):
        cuts.spare[1, j] = cuts.left[WEIGHT, j] - cuts.left[1, j]


@step
def _score_squares(cuts: CutTable, n_cuts: int, n_sums: int, low: float, high: float, bounds: bool) -> None:
    weight = cuts.left[WEIGHT, :n_cuts]
    total = cuts.total[WEIGHT]
    for slot in range(1, 1 + n_sums):
        mean = cuts.total[slot] / total
        if n_sums > 1 and mean == 0:
            continue
        _add_terms(False, weight, cuts.left[slot], total, mean, cuts.spare[0], cuts.gain)
        if bounds:
            _add_bounds(False, weight, cuts.left[slot], total, mean, low, high, cuts)


@step
def _score_entropy(cuts: CutTable, n_cuts: int, n_classes: int, bounds: bool) -> None:
    weight = cuts.left[WEIGHT, :n_cuts]
    total = cuts.total[WEIGHT]
    for label in range(n_classes):
        amount, mean = cuts.left[1], cuts.total[1] / total
        if n_classes > 2:
            amount, mean = cuts.left[1 + label], cuts.total[1 + label] / total
        elif label == 0:
            _first_class(cuts, n_cuts)
            amount, mean = cuts.spare[1], (total - cuts.total[1]) / total
        if mean > 0:
            _add_terms(True, weight, amount, total, mean, cuts.spare[0], cuts.gain)
            if bounds:
                _add_bounds(True, weight, amount, total, mean, 0.0, 1.0, cuts)


@inline_step
def class_weight(slots: Array, n_classes: int, label: int) -> float:
    """The weight of one class in a group of rows, from the group's slots."""
    if n_classes > 2:
        return slots[1 + label]
    return slots[1] if label else slots[WEIGHT] - slots[1]


@step
def _score_error(cuts: CutTable, n_cuts: int, n_classes: int) -> None:
    """Score cuts by misclassification.

    A split gains only if its sides predict different classes, so the bound pairs each class with another.
    """
    for j in range(n_cuts):
        here, after = cuts.left[:, j], cuts.left[:, min(j + 1, n_cuts - 1)]
        most = most_left = most_right = most_after = bound = 0.0
        for label in range(n_classes):
            total = class_weight(cuts.total, n_classes, label)
            left, left_after = class_weight(here, n_classes, label), class_weight(after, n_classes, label)
            bound = max(bound, max(left_after + most_right, total - left + most_after))
            most, most_after = max(most, total), max(most_after, left_after)
            most_left, most_right = max(most_left, left), max(most_right, total - left)
        cuts.gain[j] = most_left + most_right - most
        cuts.bound[j] = max(bound - most, 0.0)


@step
def score_cuts(rules: FitRules, node: Record, cuts: CutTable, n_cuts: int, bounds: bool) -> None:
    """Fill in `gain` and, if asked, `bound`. For two classes, Gini's are halved: see `gain_scale`."""
    for j in range(n_cuts):
        cuts.gain[j] = cuts.bound[j] = 0.0
    if rules.criterion == ENTROPY:
        _score_entropy(cuts, n_cuts, rules.n_classes, bounds)
    elif rules.criterion == ERROR:
        _score_error(cuts, n_cuts, rules.n_classes)
    else:
        _score_squares(cuts, n_cuts, rules.n_sums, node.low - node.origin, node.high - node.origin, bounds)


@inline_step
def gain_scale(rules: FitRules) -> float:
    """What turns a score into weighted impurity. Two classes have equal Gini terms, so only one is worked out."""
    return 2.0 if rules.n_classes == 2 and rules.criterion != ENTROPY and rules.criterion != ERROR else 1.0


@step
def multiway_gain(rules: FitRules, slots: Array, n_groups: int, total: Array) -> float:
    """The score of giving each of `slots[:, :n_groups]` a branch."""
    gain = 0.0
    for group in range(n_groups):
        weight, most = max(slots[WEIGHT, group], _LOST * total[WEIGHT]), 0.0
        if rules.criterion == ENTROPY or rules.criterion == ERROR:
            for label in range(rules.n_classes):
                found = class_weight(slots[:, group], rules.n_classes, label)
                most = max(most, found)
                if rules.criterion == ENTROPY:
                    gain += _surprise(found, weight * class_weight(total, rules.n_classes, label) / total[WEIGHT])
            gain += most if rules.criterion == ERROR else 0.0
        else:
            for slot in range(1, 1 + rules.n_sums):
                gain += (slots[slot, group] - weight * total[slot] / total[WEIGHT]) ** 2 / weight
    most = 0.0
    for label in range(rules.n_classes if rules.criterion == ERROR else 0):
        most = max(most, class_weight(total, rules.n_classes, label))
    return gain - most


@inline_step
def mean_of(node: Record, weight: float, amount: float) -> float:
    """The value of a child with this weight and first sum."""
    return (amount / weight + node.origin) / node.unit


@inline_step
def is_allowed(rules: FitRules, node: Record, cuts: CutTable, j: int, sign: int) -> bool:
    """Whether cut j leaves both children enough rows and weight, and keeps the monotonic constraints."""
    count = cuts.left[rules.count_slot, j]
    if count < rules.min_leaf or node.samples - count < rules.min_leaf:
        return False
    weight = cuts.left[WEIGHT, j]
    amount = cuts.left[1, j]
    if not weighs_enough(rules, node, weight):
        return False
    if not is_bound(node, sign):
        return True
    right = mean_of(node, cuts.total[WEIGHT] - weight, cuts.total[1] - amount)
    return keeps_order(node, sign, mean_of(node, weight, amount), right)


@step
def best_cut(rules: FitRules, node: Record, cuts: CutTable, first: int, last: int, sign: int, best: Record) -> int:
    """The first of the best allowed cuts from `first` to before `last`, or -1 if it could not even tie with `best`."""
    chosen = -1
    to_beat = max(best.gain - best.tie, -np.finfo(np.float64).max)
    gains = cuts.gain[first:last]
    for j in range(len(gains)):
        if gains[j] > to_beat and is_allowed(rules, node, cuts, first + j, sign):
            chosen, to_beat = first + j, gains[j] + best.tie
    return chosen
