"""Growing a sketch greedily: histograms of binned rows, the best split of each feature, and the loop over nodes."""

from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.binned.constraints import Rule, keep_missing_beside_typical, may_split, rule_at_node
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
    new_sketch,
)
from whytree.core.learn.exact.kernels.compiler import inline_step, kernel, step

_FREE_CATEGORIES = 10  # grouping this many fits about as much noise as choosing a threshold does
_EMPTY = 1e-9  # of a node's weight: more than subtraction leaves in an empty bin


class SketchMemory(NamedTuple):
    """The memory in which a sketch is grown. A slot is a position among the features that it may use."""

    histograms: Floats  # (depth + 1, slots, bins, stats)
    stack: Ints  # (depth + 1, 4): a waiting node, the start and end of its rows, and its depth
    gains: Floats  # by slot, of the best split at the node that was searched last
    sides: Ints  # uint8 (slots, BINS): those splits
    spare_rows: Ints
    order: Ints  # one feature's bins, in the order in which they may be cut
    keys: Floats
    left: Floats  # (stats,)


@step
def _clear(values: Floats) -> None:
    for at in range(len(values)):
        values[at] = 0.0


@step
def fill_histogram(bin_of: Ints, stats: Floats, rows: Ints, features: Ints, histogram: Floats) -> None:
    """Sum the stats of `rows` in each bin of each feature. `histogram` is (len(features), bins, stats)."""
    _clear(histogram.reshape(-1))
    for row in rows:
        weight, count, target = stats[row, WEIGHT], stats[row, COUNT], stats[row, TARGET]
        for slot in range(len(features)):
            bin_number = bin_of[row, features[slot]]
            histogram[slot, bin_number, WEIGHT] += weight
            histogram[slot, bin_number, COUNT] += count
            histogram[slot, bin_number, TARGET] += target
        if stats.shape[1] > TARGET + 1:
            for slot in range(len(features)):
                bin_number = bin_of[row, features[slot]]
                for output in range(TARGET + 1, stats.shape[1]):
                    histogram[slot, bin_number, output] += stats[row, output]


@step
def order_categories(bins: Floats, n_bins: int, total: Floats, prior: float, order: Ints, keys: Floats) -> int:
    """Put the occupied bins in `order` by their shrunken mean, of the output in which they differ most."""
    output = TARGET
    widest = -1.0
    for candidate in range(TARGET, len(total)):
        spread = 0.0
        for bin_number in range(n_bins):
            excess = bins[bin_number, candidate] - bins[bin_number, WEIGHT] * total[candidate] / total[WEIGHT]
            spread += excess * excess / (bins[bin_number, WEIGHT] + prior)
        if spread > widest:
            output, widest = candidate, spread
    size = 0
    for bin_number in range(n_bins):
        if bins[bin_number, WEIGHT] > _EMPTY * total[WEIGHT]:
            excess = bins[bin_number, output] - bins[bin_number, WEIGHT] * total[output] / total[WEIGHT]
            key = excess / (bins[bin_number, WEIGHT] + prior)
            at = size
            while at > 0 and keys[at - 1] > key:
                keys[at], order[at] = keys[at - 1], order[at - 1]
                at -= 1
            keys[at], order[at] = key, bin_number
            size += 1
    return size


@step
def _best_prefix(
    bins: Floats, order: Ints, start: int, end: int, total: Floats, rule: Rule, limits: Limits, left: Floats
) -> tuple[float, int]:
    """The greatest fit from sending `order[start:stop]` left and all else right, and that `stop`."""
    best = -np.inf
    best_stop = start
    curve = limits.curve
    weight = count = target = 0.0
    missing_left = typical_left = False
    _clear(left)
    for at in range(start, end):
        bin_number = order[at]
        missing_left |= bin_number == MISSING_BIN
        typical_left |= bin_number == rule[2]
        weight += bins[bin_number, WEIGHT]
        count += bins[bin_number, COUNT]
        target += bins[bin_number, TARGET]
        for output in range(TARGET + 1, len(total)):
            left[output] += bins[bin_number, output]
        if total[COUNT] - count < limits.min_count:
            break
        left_weight, right_weight = weight + limits.ridge, total[WEIGHT] - weight + limits.ridge
        if count < limits.min_count or min(bins[bin_number, WEIGHT], total[WEIGHT] - weight) <= _EMPTY * total[WEIGHT]:
            continue
        rest = total[TARGET] - target
        fit = fit_of(target, left_weight, curve) + fit_of(rest, right_weight, curve)
        for output in range(TARGET + 1, len(total)):
            fit += fit_of(left[output], left_weight, curve) + fit_of(total[output] - left[output], right_weight, curve)
        rise = rest * left_weight - target * right_weight
        if fit > best and may_split(rule, bin_number, missing_left, typical_left, rise):
            best, best_stop = fit, at + 1
    return best, best_stop


@step
def _find_splits(
    binned: Binned, histogram: Floats, features: Ints, total: Floats, limits: Limits, scratch: SketchMemory
) -> None:
    """For each of `features`, the gain of its best split, and the side that each bin takes."""
    order = scratch.order
    sides = scratch.sides
    unsplit = 0.0
    for output in range(TARGET, len(total)):
        unsplit += fit_of(total[output], total[WEIGHT] + limits.ridge, limits.curve)
    for slot in range(len(features)):
        feature, bins = features[slot], histogram[slot]
        size, typical = binned.n_bins[feature], binned.typical[feature]
        has_missing = bins[MISSING_BIN, COUNT] > 0
        has_typical = typical != NO_BIN and bins[typical, WEIGHT] > _EMPTY * total[WEIGHT]
        rule = rule_at_node(binned, feature, has_missing and has_typical)
        if binned.ordered[feature]:
            for bin_number in range(size):
                order[bin_number] = bin_number
        else:
            size = order_categories(bins, size, total, limits.category_prior, order, scratch.keys)
            keep_missing_beside_typical(rule, order, size)
        fit, start, stop = -np.inf, 0, 0
        # The missing bin is the first. A prefix that skips it sends missing values right.
        for skipped in range(2 if binned.ordered[feature] and has_missing else 1):
            other_fit, other_stop = _best_prefix(bins, order, skipped, size, total, rule, limits, scratch.left)
            if other_fit >= fit:
                fit, start, stop = other_fit, skipped, other_stop
        price = 0.0 if binned.ordered[feature] else limits.category_price * max(size - _FREE_CATEGORIES, 0)
        scratch.gains[slot] = fit - unsplit - price if stop > start else -np.inf
        left_weight = 0.0
        for at in range(start, stop):
            left_weight += bins[order[at], WEIGHT]
        fallback = 2 * left_weight < total[WEIGHT]
        for at in range(size):
            fallback = (not start <= at < stop) if order[at] == typical else fallback
        for bin_number in range(BINS):  # a category that is absent takes the typical one's side, or else the heavier
            sides[slot, bin_number] = fallback
        for at in range(size):
            sides[slot, order[at]] = not start <= at < stop
        if typical != NO_BIN and not has_missing:
            sides[slot, MISSING_BIN] = fallback


@inline_step
def partition(bin_of: Ints, feature: int, side: Ints, rows: Ints, spare: Ints) -> int:
    """Move the rows of side 0 to the front, keeping their order, and return how many they are."""
    n_left = n_right = 0
    for row in rows:
        goes_right = side[bin_of[row, feature]]
        rows[n_left] = spare[n_right] = row
        n_left += 1 - goes_right
        n_right += goes_right
    for at in range(n_right):
        rows[n_left + at] = spare[at]
    return n_left


@step
def sum_bins(bins: Floats, total: Floats) -> None:
    """Set `total` to the sum of one feature's bins, which is the stats of the whole node."""
    _clear(total)
    for bin_number in range(bins.shape[0]):
        for stat in range(bins.shape[1]):
            total[stat] += bins[bin_number, stat]


@inline_step
def _push(stack: Ints, place: int, waiting: tuple[int, int, int, int]) -> None:
    stack[place, 0], stack[place, 1], stack[place, 2], stack[place, 3] = waiting


@kernel
def _grow(
    binned: Binned, stats: Floats, rows: Ints, features: Ints, limits: Limits, scratch: SketchMemory, sketch: Sketch
) -> int:
    """Grow depth first into `sketch` and return its size. `rows` is reordered.

    The node at place p of the stack owns `histograms[p]`. Only a smaller child's is summed from rows, and the
    larger child's is what that leaves of their parent's.
    """
    histograms = scratch.histograms
    stack = scratch.stack
    gains = scratch.gains
    fill_histogram(binned.bin_of, stats, rows, features, histograms[0])
    _push(stack, 0, (0, 0, len(rows), 0))
    top = 0
    size = 1
    while top >= 0:
        node, start, end, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        total, best = sketch.sums[node], -1
        sum_bins(histograms[top, 0], total)
        sketch.feature[node], sketch.child[node] = 0, node
        side = sketch.side[node]
        for bin_number in range(BINS):
            side[bin_number] = 0
        if depth < limits.max_depth and total[COUNT] >= 2 * limits.min_count:
            _find_splits(binned, histograms[top], features, total, limits, scratch)
            for slot in range(len(features)):
                if gains[slot] > (limits.min_gain if best < 0 else gains[best]):
                    best = slot
        if best < 0 or size + 2 > len(sketch.child):
            top -= 1
            continue
        sketch.feature[node], sketch.child[node] = features[best], size
        for bin_number in range(binned.n_bins[features[best]]):
            side[bin_number] = scratch.sides[best, bin_number]
        middle = start + partition(binned.bin_of, features[best], side, rows[start:end], scratch.spare_rows)
        smaller, larger = (size, start, middle, depth + 1), (size + 1, middle, end, depth + 1)
        if middle - start > end - middle:
            smaller, larger = larger, smaller
        wanted = 1 if depth + 1 == limits.max_depth else len(features)  # a last level needs only its sums
        own = histograms[top + 1, :wanted]
        fill_histogram(binned.bin_of, stats, rows[smaller[1] : smaller[2]], features[:wanted], own)
        subtract(histograms[top, :wanted].reshape(-1), own.reshape(-1))
        _push(stack, top, larger)
        _push(stack, top + 1, smaller)
        top, size = top + 1, size + 2
    return size


@inline_step
def subtract(whole: Floats, part: Floats) -> None:
    """Take `part` from `whole`, in place."""
    for at in range(len(part)):
        whole[at] -= part[at]


def is_compiled() -> bool:
    """Whether this process has the kernel that grows sketches, so that growing one will not wait for Numba."""
    return bool(_grow.signatures)  # type: ignore[attr-defined]


def _grow_within(
    room: int, binned: Binned, stats: Floats, rows: Ints, features: Ints, limits: Limits
) -> tuple[Sketch, SketchMemory]:
    """Grow a sketch of at most `room` nodes, and give the memory in which it was grown too."""
    places = min(limits.max_depth + 1, room)
    slots = len(features)
    width = stats.shape[1]
    sketch = new_sketch(room, width)
    scratch = SketchMemory(
        histograms=np.empty((places, slots, int(binned.n_bins.max()), width)),
        stack=np.empty((places, 4), np.int64),
        gains=np.full(slots, -np.inf),
        sides=np.empty((slots, BINS), np.uint8),
        spare_rows=np.empty(len(rows) + 1, np.uint32),
        order=np.empty(BINS, np.int64),
        keys=np.empty(BINS),
        left=np.empty(width),
    )
    size = _grow(binned, stats, rows.copy(), features, limits, scratch, sketch)
    return Sketch._make(array[:size].copy() for array in sketch), scratch


def grow_sketch(binned: Binned, stats: Floats, rows: Ints, features: Ints, limits: Limits) -> Sketch:
    """Grow the greedy tree for `rows`."""
    room = min(2 ** (limits.max_depth + 1), 2 * len(rows) + 1)
    return _grow_within(room, binned, stats, rows, features, limits)[0]


def survey(binned: Binned, stats: Floats, rows: Ints, features: Ints, limits: Limits) -> tuple[Floats, Floats, Ints]:
    """Give the histogram of `rows`, then each feature's best split: its gain, and the side that each bin takes."""
    _, scratch = _grow_within(1, binned, stats, rows, features, limits)
    return scratch.histograms[0], scratch.gains, scratch.sides
