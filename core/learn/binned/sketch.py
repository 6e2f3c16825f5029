"""Kernels for sketches: binary trees over binned rows, cheap enough to grow by the thousand.

A row's `stats` are (weight, count, weight * target for each output). Sums of stats describe bins and nodes. The
count is 1 for a real row and 0 for a synthetic one, so that limits on a leaf's size are kept in real rows.
"""

from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.exact.kernels.compiler import inline_step, kernel, step

WEIGHT, COUNT, TARGET = 0, 1, 2
MISSING_BIN = 0
BINS = 256
SQUARE = np.empty(0)
_BLOCK = 256
_FREE_CATEGORIES = 10  # grouping this many fits about as much noise as choosing a threshold does
_EMPTY = 1e-9  # of a node's weight: more than subtraction leaves in an empty bin


class Binned(NamedTuple):
    codes: Ints  # uint8 (rows, features)
    n_bins: Ints
    ordered: Bools  # False for categories
    sign: Ints  # 1 if the first output may only rise with the feature, -1 if it may only fall
    codes_in: Ints  # the feature that holds this one's codes, or -1: see `learn.inputs.codes`


class Limits(NamedTuple):
    max_depth: int
    min_count: float  # real rows in a leaf
    min_gain: float
    ridge: float  # weight added to every leaf, which discounts the gain of light ones
    category_prior: float  # weight with which a category is drawn toward its node before categories are ordered
    curve: Floats  # a convex function of a leaf's mean, tabulated over 0 to 1, or SQUARE
    category_price: float = 0.0  # taken off a gain for each category past the first few


class Sketch(NamedTuple):
    """A row goes from a node to `child + side[code of feature]`. Children follow their parent.

    A leaf is its own child, with a side of zeros, so a walk may take more steps than it needs.
    """

    feature: Ints
    child: Ints
    side: Ints  # uint8 (nodes, BINS)
    sums: Floats  # (nodes, stats)


class Scratch(NamedTuple):
    """The memory in which a sketch is grown. A slot is a position among the features that it may use."""

    histograms: Floats  # (depth + 1, slots, bins, stats)
    stack: Ints  # (depth + 1, 4): a waiting node, the start and end of its rows, and its depth
    gains: Floats  # by slot, of the best split at the node that was searched last
    sides: Ints  # uint8 (slots, BINS): those splits
    spare_rows: Ints
    order: Ints  # one feature's bins, in the order in which they may be cut
    keys: Floats
    left: Floats  # (stats,)


def first(count: int) -> Ints:
    """0, 1, 2 and so on. Kernels take rows and features as uint32, which spares them the test for a negative index."""
    return np.arange(count, dtype=np.uint32)


@inline_step
def fit_of(target: float, weight: float, curve: Floats) -> float:
    """What a leaf contributes for one output. A split gains by making its children's means differ."""
    if len(curve) == 0:
        return target * target / weight
    position = min(max(target / weight, 0.0), 1.0) * (len(curve) - 2)
    below = np.uint32(position)
    return weight * (curve[below] + (position - below) * (curve[below + 1] - curve[below]))


@kernel
def _add_fits(sums: Floats, curve: Floats, result: Floats) -> None:
    for node in range(len(sums)):
        for output in range(TARGET, sums.shape[1]):
            result[node] += fit_of(sums[node, output], sums[node, WEIGHT], curve)


def fits(sums: Floats, curve: Floats) -> Floats:
    """What each node would contribute as a leaf."""
    result = np.zeros(len(sums))
    _add_fits(sums, curve, result)
    return result


@step
def _clear(values: Floats) -> None:
    for at in range(len(values)):
        values[at] = 0.0


@step
def fill_histogram(codes: Ints, stats: Floats, rows: Ints, features: Ints, histogram: Floats) -> None:
    """`histogram` is (len(features), bins, stats)."""
    _clear(histogram.reshape(-1))
    for row in rows:
        weight, count, target = stats[row, WEIGHT], stats[row, COUNT], stats[row, TARGET]
        for slot in range(len(features)):
            code = codes[row, features[slot]]
            histogram[slot, code, WEIGHT] += weight
            histogram[slot, code, COUNT] += count
            histogram[slot, code, TARGET] += target
        if stats.shape[1] > TARGET + 1:
            for slot in range(len(features)):
                code = codes[row, features[slot]]
                for output in range(TARGET + 1, stats.shape[1]):
                    histogram[slot, code, output] += stats[row, output]


@step
def order_categories(bins: Floats, n_bins: int, total: Floats, prior: float, order: Ints, keys: Floats) -> int:
    """Put the occupied bins in `order` by their shrunken mean, of the output in which they differ most."""
    output, widest = TARGET, -1.0
    for candidate in range(TARGET, len(total)):
        spread = 0.0
        for code in range(n_bins):
            excess = bins[code, candidate] - bins[code, WEIGHT] * total[candidate] / total[WEIGHT]
            spread += excess * excess / (bins[code, WEIGHT] + prior)
        if spread > widest:
            output, widest = candidate, spread
    size = 0
    for code in range(n_bins):
        if bins[code, WEIGHT] > _EMPTY * total[WEIGHT]:
            key = (bins[code, output] - bins[code, WEIGHT] * total[output] / total[WEIGHT]) / (
                bins[code, WEIGHT] + prior
            )
            at = size
            while at > 0 and keys[at - 1] > key:
                keys[at], order[at] = keys[at - 1], order[at - 1]
                at -= 1
            keys[at], order[at] = key, code
            size += 1
    return size


@step
def _best_prefix(
    bins: Floats, order: Ints, start: int, end: int, total: Floats, sign: int, limits: Limits, left: Floats
) -> tuple[float, int]:
    """The greatest fit from sending `order[start:stop]` left and all else right, and that `stop`."""
    best, best_stop, curve = -np.inf, start, limits.curve
    weight = count = target = 0.0
    _clear(left)
    for at in range(start, end):
        code = order[at]
        weight += bins[code, WEIGHT]
        count += bins[code, COUNT]
        target += bins[code, TARGET]
        for output in range(TARGET + 1, len(total)):
            left[output] += bins[code, output]
        if total[COUNT] - count < limits.min_count:
            break
        left_weight, right_weight = weight + limits.ridge, total[WEIGHT] - weight + limits.ridge
        if count < limits.min_count or min(bins[code, WEIGHT], total[WEIGHT] - weight) <= _EMPTY * total[WEIGHT]:
            continue
        rest = total[TARGET] - target
        fit = fit_of(target, left_weight, curve) + fit_of(rest, right_weight, curve)
        for output in range(TARGET + 1, len(total)):
            fit += fit_of(left[output], left_weight, curve) + fit_of(total[output] - left[output], right_weight, curve)
        if fit > best and (sign * (rest * left_weight - target * right_weight) >= 0 or code == MISSING_BIN):
            best, best_stop = fit, at + 1
    return best, best_stop


@step
def _find_splits(
    binned: Binned, histogram: Floats, features: Ints, total: Floats, limits: Limits, scratch: Scratch
) -> None:
    """For each of `features`, the gain of its best split, and the side that each bin takes."""
    order, sides = scratch.order, scratch.sides
    unsplit = 0.0
    for output in range(TARGET, len(total)):
        unsplit += fit_of(total[output], total[WEIGHT] + limits.ridge, limits.curve)
    for slot in range(len(features)):
        feature, bins = features[slot], histogram[slot]
        size, sign = binned.n_bins[feature], binned.sign[feature]
        if binned.ordered[feature]:
            for code in range(size):
                order[code] = code
        else:
            size = order_categories(bins, size, total, limits.category_prior, order, scratch.keys)
        fit, start, stop = -np.inf, 0, 0
        # The missing bin is the first. A prefix that skips it sends missing values right.
        for skipped in range(2 if binned.ordered[feature] and bins[MISSING_BIN, COUNT] > 0 else 1):
            other_fit, other_stop = _best_prefix(bins, order, skipped, size, total, sign, limits, scratch.left)
            if other_fit >= fit:
                fit, start, stop = other_fit, skipped, other_stop
        price = 0.0 if binned.ordered[feature] else limits.category_price * max(size - _FREE_CATEGORIES, 0)
        scratch.gains[slot] = fit - unsplit - price if stop > start else -np.inf
        left_weight = 0.0
        for at in range(start, stop):
            left_weight += bins[order[at], WEIGHT]
        heavier = 2 * left_weight < total[WEIGHT]
        for code in range(BINS):  # a category that is absent takes the heavier side
            sides[slot, code] = heavier
        for at in range(size):
            sides[slot, order[at]] = not start <= at < stop


@inline_step
def partition(codes: Ints, feature: int, side: Ints, rows: Ints, spare: Ints) -> int:
    """Move the rows of side 0 to the front, keeping their order, and return how many they are."""
    n_left = n_right = 0
    for row in rows:
        goes_right = side[codes[row, feature]]
        rows[n_left] = spare[n_right] = row
        n_left += 1 - goes_right
        n_right += goes_right
    for at in range(n_right):
        rows[n_left + at] = spare[at]
    return n_left


@step
def sum_bins(bins: Floats, total: Floats) -> None:
    _clear(total)
    for code in range(bins.shape[0]):
        for stat in range(bins.shape[1]):
            total[stat] += bins[code, stat]


@inline_step
def _push(stack: Ints, place: int, waiting: tuple[int, int, int, int]) -> None:
    stack[place, 0], stack[place, 1], stack[place, 2], stack[place, 3] = waiting


@kernel
def _grow(
    binned: Binned, stats: Floats, rows: Ints, features: Ints, limits: Limits, scratch: Scratch, sketch: Sketch
) -> int:
    """Grow depth first into `sketch` and return its size. `rows` is reordered.

    The node at place p of the stack owns `histograms[p]`. Only a smaller child's is summed from rows, and the
    larger child's is what that leaves of their parent's.
    """
    histograms, stack, gains = scratch.histograms, scratch.stack, scratch.gains
    fill_histogram(binned.codes, stats, rows, features, histograms[0])
    _push(stack, 0, (0, 0, len(rows), 0))
    top, size = 0, 1
    while top >= 0:
        node, start, end, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        total, best = sketch.sums[node], -1
        sum_bins(histograms[top, 0], total)
        sketch.feature[node], sketch.child[node] = 0, node
        side = sketch.side[node]
        for code in range(BINS):
            side[code] = 0
        if depth < limits.max_depth and total[COUNT] >= 2 * limits.min_count:
            _find_splits(binned, histograms[top], features, total, limits, scratch)
            for slot in range(len(features)):
                if gains[slot] > (limits.min_gain if best < 0 else gains[best]):
                    best = slot
        if best < 0 or size + 2 > len(sketch.child):
            top -= 1
            continue
        sketch.feature[node], sketch.child[node] = features[best], size
        for code in range(binned.n_bins[features[best]]):
            side[code] = scratch.sides[best, code]
        middle = start + partition(binned.codes, features[best], side, rows[start:end], scratch.spare_rows)
        smaller, larger = (size, start, middle, depth + 1), (size + 1, middle, end, depth + 1)
        if middle - start > end - middle:
            smaller, larger = larger, smaller
        wanted = 1 if depth + 1 == limits.max_depth else len(features)  # a last level needs only its sums
        own = histograms[top + 1, :wanted]
        fill_histogram(binned.codes, stats, rows[smaller[1] : smaller[2]], features[:wanted], own)
        subtract(histograms[top, :wanted].reshape(-1), own.reshape(-1))
        _push(stack, top, larger)
        _push(stack, top + 1, smaller)
        top, size = top + 1, size + 2
    return size


@inline_step
def subtract(whole: Floats, part: Floats) -> None:
    for at in range(len(part)):
        whole[at] -= part[at]


def is_compiled() -> bool:
    return bool(_grow.signatures)  # type: ignore[attr-defined]


def new_sketch(room: int, width: int) -> Sketch:
    return Sketch(
        np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty((room, BINS), np.uint8), np.empty((room, width))
    )


def _grow_within(
    room: int, binned: Binned, stats: Floats, rows: Ints, features: Ints, limits: Limits
) -> tuple[Sketch, Scratch]:
    places, slots, width = min(limits.max_depth + 1, room), len(features), stats.shape[1]
    sketch = new_sketch(room, width)
    scratch = Scratch(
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
    """The greedy tree for `rows`."""
    room = min(2 ** (limits.max_depth + 1), 2 * len(rows) + 1)
    return _grow_within(room, binned, stats, rows, features, limits)[0]


def survey(binned: Binned, stats: Floats, rows: Ints, features: Ints, limits: Limits) -> tuple[Floats, Floats, Ints]:
    """The histogram of `rows`, then each feature's best split of them: its gain, and the side that each bin takes."""
    _, scratch = _grow_within(1, binned, stats, rows, features, limits)
    return scratch.histograms[0], scratch.gains, scratch.sides


@kernel
def _descend(sketch: Sketch, codes: Ints, nodes: Ints) -> None:
    """A block of rows moves a level at a time, so that their loads overlap."""
    feature, child, side = sketch.feature, sketch.child, sketch.side
    for begin in range(0, len(codes), _BLOCK):
        block, block_codes = nodes[begin : begin + _BLOCK], codes[begin : begin + _BLOCK]
        moved = True
        while moved:
            moved = False
            for at in range(len(block)):
                node = block[at]
                block[at] = child[node] + side[node, block_codes[at, feature[node]]]
                moved |= block[at] != node


def descend(sketch: Sketch, codes: Ints) -> Ints:
    """Each row's leaf."""
    nodes = np.zeros(len(codes), np.uint32)
    _descend(sketch, codes, nodes)
    return nodes


def worth(sketch: Sketch, curve: Floats, price: float) -> float:
    """The most that any pruning of `sketch` can fit, less `price` for each of its leaves."""
    best = (fits(sketch.sums, curve) - price).tolist()
    for node, child in reversed(list(enumerate(sketch.child.tolist()))):
        if child != node:
            best[node] = max(best[node], best[child] + best[child + 1])
    return best[0]
