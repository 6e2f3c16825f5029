"""Kernels that grow a sketch best first, so that it keeps every direction and safeguard at every step.

A leaf's *box* is the bins of each feature that reach it. Two leaves are *neighbours* if their boxes are apart in one
feature only, and a constraint on that feature orders them: a row can then move from one to the other by that feature
alone, so one's value bounds the other's. A split is judged by what its children can state within those bounds.
"""

from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.binned.constraints import (
    NOT_ABOVE,
    NOT_BELOW,
    Part,
    Rule,
    keep_missing_beside_typical,
    may_split,
    relation_of_parts,
    rule_at_node,
)
from whytree.core.learn.binned.sketch import (
    BINS,
    COUNT,
    MISSING_BIN,
    NO_BIN,
    TARGET,
    WEIGHT,
    Binned,
    Limits,
    Sketch,
    fit_of,
)
from whytree.core.learn.binned.sketch_growth import fill_histogram, order_categories, partition, subtract, sum_bins
from whytree.core.learn.exact.kernels.compiler import inline_step, kernel, step

WORDS = BINS // 64
NO_CODE_BIN = 1
_MOST_MISFIT = 5.0  # the squared standard errors by which a leaf's value may miss its mean
_EMPTY = 1e-9


class LeafBoxes(NamedTuple):
    """The leaves of a growing sketch.

    The first `n_fixed` belong to the rest of the tree, and the others are being grown.
    """

    box: Ints  # int64 (leaves, features, WORDS): a bit for each bin
    value: Floats
    node: Ints
    start: Ints  # of its rows
    end: Ints
    depth: Ints
    worth: Floats
    gain: Floats  # of its best split, or if `stale` a bound on that
    stale: Bools
    feature: Ints
    side: Ints  # uint8 (leaves, BINS)
    free_gain: Floats  # (leaves, features): with no bounds
    histogram: Floats  # (leaves being grown, features, bins, stats)


class BoundsMemory(NamedTuple):
    """The memory in which a leaf's bounds and best split are worked out."""

    floor: Floats  # (features, BINS + 1): the least value of a leaf that holds a bin; last, of any child
    ceiling: Floats
    later: Floats  # (2, BINS + 1): the floor and ceiling of the bins from each place in `order` on
    order: Ints
    keys: Floats
    spare_rows: Ints
    features: Ints


@inline_step
def _holds(box: Ints, bin_number: int) -> bool:
    """Whether one feature's part of a box holds a bin."""
    return (box[bin_number >> 6] >> (bin_number & 63)) & 1 == 1


@step
def _part(binned: Binned, feature: int, box: Ints) -> Part:
    """One feature's part of a box."""
    low = high = 0
    for bin_number in range(1, binned.n_bins[feature]):
        if _holds(box, bin_number):
            low = low if low else bin_number
            high = bin_number
    typical = binned.typical[feature]
    return low, high, _holds(box, MISSING_BIN), typical != NO_BIN and _holds(box, typical)


@step
def _relation(binned: Binned, one: Ints, other: Ints) -> int:
    """How a leaf with the box `one` must stand to one with `other`: `NOT_BELOW`, `NOT_ABOVE`, both or neither."""
    apart = -1
    for feature in range(len(one)):
        shared = 0
        for word in range(WORDS):
            shared |= one[feature, word] & other[feature, word]
        if shared == 0:
            if apart >= 0 or (binned.sign[feature] == 0 and binned.cap[feature] == 0):
                return 0
            apart = feature
    return relation_of_parts(binned, apart, _part(binned, apart, one[apart]), _part(binned, apart, other[apart]))


@inline_step
def _bound(scratch: BoundsMemory, feature: int, bin_number: int, relation: int, value: float) -> None:
    if relation & NOT_BELOW:
        scratch.floor[feature, bin_number] = max(scratch.floor[feature, bin_number], value)
    if relation & NOT_ABOVE:
        scratch.ceiling[feature, bin_number] = min(scratch.ceiling[feature, bin_number], value)


@step
def _find_bounds(binned: Binned, leaves: LeafBoxes, n_leaves: int, leaf: int, scratch: BoundsMemory) -> None:
    """Fill in `scratch.floor` and `scratch.ceiling`, the values that a leaf's neighbours allow its children."""
    own = leaves.box[leaf]
    for feature in range(len(own)):
        scratch.floor[feature, BINS], scratch.ceiling[feature, BINS] = 0.0, 1.0
        for bin_number in range(binned.n_bins[feature]):
            scratch.floor[feature, bin_number], scratch.ceiling[feature, bin_number] = 0.0, 1.0
    for other in range(n_leaves):
        relation = 0 if other == leaf else _relation(binned, own, leaves.box[other])
        if relation == 0:
            continue
        value = leaves.value[other]
        for feature in range(len(own)):
            box, shared, left_out = leaves.box[other, feature], 0, 0
            for word in range(WORDS):
                shared |= own[feature, word] & box[word]
                left_out |= own[feature, word] & ~box[word]
            typical = binned.typical[feature]
            if shared == 0 and typical != NO_BIN:  # under safeguards, a neighbour may bound only some of the bins
                theirs = _part(binned, feature, box)
                for bin_number in range(binned.n_bins[feature]):
                    alone = bin_number, bin_number, bin_number == MISSING_BIN, bin_number == typical
                    if _holds(own[feature], bin_number):
                        _bound(scratch, feature, bin_number, relation_of_parts(binned, feature, alone, theirs), value)
            elif shared == 0 or left_out == 0:
                _bound(scratch, feature, BINS, relation, value)
            else:
                for bin_number in range(binned.n_bins[feature]):
                    if _holds(box, bin_number):
                        _bound(scratch, feature, bin_number, relation, value)


@inline_step
def _worth(weight: float, count: float, target: float, value: float, curve: Floats) -> float:
    """What a leaf that states `value` contributes, or -inf if its rows would contradict that."""
    fit = fit_of(target, weight, curve)
    excess = target / weight - value
    if abs(excess) < _EMPTY:
        return fit
    if count * excess * excess > _MOST_MISFIT * value * (1 - value):
        return -np.inf
    # The fit that is lost by stating `value` in place of the mean, from the curve's bend between the two.
    halfway = fit_of(target - weight * excess / 2, weight, curve)
    return fit - 4 * ((fit + fit_of(value * weight, weight, curve)) / 2 - halfway)


@step
def _best_prefix(
    rule: Rule,
    bins: Floats,
    feature: int,
    span: tuple[int, int],
    total: Floats,
    limits: Limits,
    scratch: BoundsMemory,
) -> tuple[float, float, int]:
    """Try sending `order[start:stop]` left and all else right.

    Returns the best fit with no bounds, then with, and its `stop`.
    """
    start, end = span
    order = scratch.order
    later = scratch.later
    floors = scratch.floor[feature]
    ceilings = scratch.ceiling[feature]
    later[0, end] = floors[BINS]
    later[1, end] = ceilings[BINS]
    if start > 0 and bins[MISSING_BIN, COUNT] > 0:
        later[0, end] = max(floors[BINS], floors[0])
        later[1, end] = min(ceilings[BINS], ceilings[0])
    for at in range(end - 1, start, -1):
        later[0, at] = max(later[0, at + 1], floors[order[at]])
        later[1, at] = min(later[1, at + 1], ceilings[order[at]])
    free = -np.inf
    best = -np.inf
    best_stop = start
    weight = count = target = 0.0
    missing_left = typical_left = False
    floor = floors[BINS]
    ceiling = ceilings[BINS]
    for at in range(start, end):
        bin_number = order[at]
        missing_left |= bin_number == MISSING_BIN
        typical_left |= bin_number == rule[2]
        weight, count, target = (
            weight + bins[bin_number, WEIGHT],
            count + bins[bin_number, COUNT],
            target + bins[bin_number, TARGET],
        )
        floor, ceiling = max(floor, floors[bin_number]), min(ceiling, ceilings[bin_number])
        other_weight, other_count, other_target = total[WEIGHT] - weight, total[COUNT] - count, total[TARGET] - target
        if other_count < limits.min_count:
            break
        if count < limits.min_count or min(bins[bin_number, WEIGHT], other_weight) <= _EMPTY * total[WEIGHT]:
            continue
        if not may_split(rule, bin_number, missing_left, typical_left, other_target * weight - target * other_weight):
            continue
        fit = fit_of(target, weight, limits.curve) + fit_of(other_target, other_weight, limits.curve)
        free = max(free, fit)
        if fit > best:
            left = min(max(target / weight, floor), ceiling)
            right = min(max(other_target / other_weight, later[0, at + 1]), later[1, at + 1])
            fit = _worth(weight, count, target, left, limits.curve)
            fit += _worth(other_weight, other_count, other_target, right, limits.curve)
            if fit > best:
                best, best_stop = fit, at + 1
    return free, best, best_stop


@inline_step
def _coded_rows(binned: Binned, histogram: Floats, feature: int, total: Floats) -> float:
    """The number of a leaf's rows that have a special code in this feature."""
    if binned.codes_in[feature] < 0:
        return 0.0
    return total[COUNT] - histogram[binned.codes_in[feature], NO_CODE_BIN, COUNT]


@inline_step
def _has_too_few_codes(binned: Binned, histogram: Floats, feature: int, total: Floats) -> bool:
    """Whether a split of the feature's amounts would first have to set apart a handful of rows with special codes."""
    return 0.5 < _coded_rows(binned, histogram, feature, total) < binned.least_coded[feature]


@step
def _find_split(
    binned: Binned,
    leaves: LeafBoxes,
    leaf: int,
    histogram: Floats,
    total: Floats,
    limits: Limits,
    scratch: BoundsMemory,
) -> None:
    """Find the leaf's best split within the bounds in `scratch`.

    Features that cannot win even unbounded are passed over.
    """
    order = scratch.order
    side = leaves.side[leaf]
    best = limits.min_gain
    leaves.gain[leaf] = -np.inf
    leaves.stale[leaf] = False
    for feature in range(len(histogram)):
        if leaves.free_gain[leaf, feature] <= best:
            continue
        if _has_too_few_codes(binned, histogram, feature, total):
            leaves.free_gain[leaf, feature] = -np.inf
            continue
        bins, size, ordered = histogram[feature], binned.n_bins[feature], binned.ordered[feature]
        has_missing, typical = bins[MISSING_BIN, COUNT] > 0, binned.typical[feature]
        has_typical = typical != NO_BIN and _holds(leaves.box[leaf, feature], typical)
        rule = rule_at_node(binned, feature, has_missing and has_typical)
        if ordered:
            for bin_number in range(size):
                order[bin_number] = bin_number
        else:
            size = order_categories(bins, size, total, limits.category_prior, order, scratch.keys)
            keep_missing_beside_typical(rule, order, size)
        # Special codes must be set apart first, which costs a leaf.
        has_codes = _coded_rows(binned, histogram, feature, total) > 0.5
        unsplit = leaves.worth[leaf] + (limits.min_gain if has_codes else 0.0)
        leaves.free_gain[leaf, feature] = -np.inf
        for start in range(0 if has_missing or not ordered else 1, 2 if ordered else 1):
            free, fit, stop = _best_prefix(rule, bins, feature, (start, size), total, limits, scratch)
            leaves.free_gain[leaf, feature] = max(leaves.free_gain[leaf, feature], free - unsplit)
            if fit - unsplit > best:
                best = leaves.gain[leaf] = fit - unsplit
                leaves.feature[leaf], left_count = feature, 0.0
                for at in range(start, stop):
                    left_count += bins[order[at], COUNT]
                fallback = 2 * left_count < total[COUNT]
                for at in range(size):
                    fallback = (not start <= at < stop) if order[at] == typical else fallback
                for bin_number in range(BINS):  # what no row here holds takes the typical side, or else the larger
                    side[bin_number] = fallback
                for at in range(start if ordered and not has_missing else 0, size):
                    side[order[at]] = not start <= at < stop


@step
def _settle(
    binned: Binned, leaves: LeafBoxes, n_leaves: int, leaf: int, total: Floats, limits: Limits, scratch: BoundsMemory
) -> None:
    """Give a leaf the value nearest its mean that its neighbours allow, and have them look at their splits again."""
    floor = 0.0
    ceiling = 1.0
    for other in range(n_leaves):
        relation = 0 if other == leaf else _relation(binned, leaves.box[leaf], leaves.box[other])
        if relation & NOT_BELOW:
            floor = max(floor, leaves.value[other])
        if relation & NOT_ABOVE:
            ceiling = min(ceiling, leaves.value[other])
        if relation != 0:
            _forget_split(leaves, other)
    leaves.value[leaf] = min(max(total[TARGET] / total[WEIGHT], floor), ceiling)
    leaves.worth[leaf] = _worth(total[WEIGHT], 0.0, total[TARGET], leaves.value[leaf], limits.curve)
    splittable = leaves.depth[leaf] < limits.max_depth and total[COUNT] >= 2 * limits.min_count
    for feature in range(leaves.free_gain.shape[1]):
        leaves.free_gain[leaf, feature] = np.inf if splittable else -np.inf
    _forget_split(leaves, leaf)


@inline_step
def _forget_split(leaves: LeafBoxes, leaf: int) -> None:
    """Mark a leaf's best split as stale, with its unbounded gain as a limit on the new one."""
    leaves.stale[leaf] = True
    leaves.gain[leaf] = -np.inf
    for feature in range(leaves.free_gain.shape[1]):
        leaves.gain[leaf] = max(leaves.gain[leaf], leaves.free_gain[leaf, feature])


@inline_step
def _make_leaf(sketch: Sketch, node: int, histogram: Floats) -> None:
    sum_bins(histogram[0], sketch.sums[node])
    sketch.feature[node] = 0
    sketch.child[node] = node
    for bin_number in range(BINS):
        sketch.side[node, bin_number] = 0


@kernel
def grow_in_order(
    binned: Binned,
    stats: Floats,
    rows: Ints,
    limits: Limits,
    leaves: LeafBoxes,
    n_fixed: int,
    scratch: BoundsMemory,
    sketch: Sketch,
) -> int:
    """Grow from `leaves[n_fixed]`, whose box and depth are set, and return the number of leaves. `rows` is reordered.

    If that leaf's `feature` is not negative, its first split is that one and its `side`.
    """
    histograms = leaves.histogram
    first = n_fixed
    size = 1
    fill_histogram(binned.bin_of, stats, rows, scratch.features, histograms[0])
    _make_leaf(sketch, 0, histograms[0])
    leaves.node[first] = 0
    leaves.start[first] = 0
    leaves.end[first] = len(rows)
    _settle(binned, leaves, n_fixed, first, sketch.sums[0], limits, scratch)
    given = leaves.feature[first]
    if given >= 0 and not _has_too_few_codes(binned, histograms[0], given, sketch.sums[0]):
        leaves.gain[first] = np.inf
        leaves.stale[first] = False
    n_leaves = n_fixed + 1
    while size + 2 <= len(sketch.child):
        leaf = first
        for other in range(first, n_leaves):
            leaf = other if leaves.gain[other] > leaves.gain[leaf] else leaf
        if leaves.gain[leaf] <= limits.min_gain:
            break
        node, histogram, side = leaves.node[leaf], histograms[leaf - first], leaves.side[leaf]
        if leaves.stale[leaf]:
            _find_bounds(binned, leaves, n_leaves, leaf, scratch)
            _find_split(binned, leaves, leaf, histogram, sketch.sums[node], limits, scratch)
            continue
        feature = leaves.feature[leaf]
        if _coded_rows(binned, histogram, feature, sketch.sums[node]) > 0.5:
            feature = binned.codes_in[feature]
            for bin_number in range(BINS):
                side[bin_number] = bin_number > NO_CODE_BIN
        sketch.feature[node], sketch.child[node] = feature, size
        for bin_number in range(BINS):
            sketch.side[node, bin_number] = side[bin_number]
        start, end, new = leaves.start[leaf], leaves.end[leaf], n_leaves
        middle = start + partition(binned.bin_of, feature, side, rows[start:end], scratch.spare_rows)
        # The smaller child is the new leaf, and the larger keeps what that leaves of the histogram.
        smaller = 1 if middle - start > end - middle else 0
        leaves.start[new], leaves.end[new] = (middle, end) if smaller else (start, middle)
        leaves.start[leaf], leaves.end[leaf] = (start, middle) if smaller else (middle, end)
        own = histograms[new - first]
        fill_histogram(binned.bin_of, stats, rows[leaves.start[new] : leaves.end[new]], scratch.features, own)
        subtract(histogram.reshape(-1), own.reshape(-1))
        for each in range(len(histogram)):
            for word in range(WORDS):
                leaves.box[new, each, word] = leaves.box[leaf, each, word]
        for bin_number in range(BINS):
            leaves.box[leaf if side[bin_number] == smaller else new, feature, bin_number >> 6] &= ~(
                1 << (bin_number & 63)
            )
        leaves.node[new], leaves.node[leaf] = size + smaller, size + 1 - smaller
        leaves.depth[new] = leaves.depth[leaf] = leaves.depth[leaf] + 1
        _make_leaf(sketch, size + smaller, own)
        _make_leaf(sketch, size + 1 - smaller, histogram)
        _settle(binned, leaves, n_leaves, leaf, sketch.sums[size + 1 - smaller], limits, scratch)
        _settle(binned, leaves, n_leaves + 1, new, sketch.sums[size + smaller], limits, scratch)
        n_leaves, size = n_leaves + 1, size + 2
    return n_leaves
