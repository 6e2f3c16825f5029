"""Sketches: binary trees over binned rows, cheap enough to grow by the thousand. `sketch_growth.py` grows them.

A row's `stats` are (weight, count, weight * target for each output). Sums of stats describe bins and nodes. The
count is 1 for a real row and 0 for a synthetic one, so that limits on a leaf's size are kept in real rows.
"""

from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.exact.kernels.compiler import inline_step, kernel

WEIGHT = 0
COUNT = 1
TARGET = 2
MISSING_BIN = 0
NO_BIN = -1
BINS = 256
SQUARE = np.empty(0)
_BLOCK = 256


class Binned(NamedTuple):
    """Rows as one byte a feature, with what a split must know about each feature."""

    bin_of: Ints  # uint8 (rows, features): each cell's bin number
    n_bins: Ints
    ordered: Bools  # False for categories
    sign: Ints  # 1 if the first output may only rise with the feature, -1 if it may only fall
    turn: Ints  # the bin past which `sign` is reversed, or BINS
    typical: Ints  # the typical value's bin, whose way a missing value goes where no row had one; or NO_BIN
    cap: Ints  # 1 if a missing value's output may not be above the typical one's, and -1 if it may not be below
    codes_in: Ints  # the feature that holds this one's special codes, or -1: see `learn.inputs.codes`
    least_coded: Ints  # the rows that the special codes need, to be set apart

    def unconstrained(self) -> "Binned":
        """The same rows, with no direction or safeguard to keep."""
        none = np.zeros_like(self.sign)
        return self._replace(sign=none, cap=none, least_coded=none)

    def mirrored(self) -> "Binned":
        """The same rows, for an output that falls where this one rises."""
        return self._replace(sign=-self.sign, cap=-self.cap)


class Limits(NamedTuple):
    """The limits on a sketch's growth, and how its leaves are valued."""

    max_depth: int
    min_count: float  # real rows in a leaf
    min_gain: float
    ridge: float  # weight added to every leaf, which discounts the gain of light ones
    category_prior: float  # weight with which a category is drawn toward its node before categories are ordered
    curve: Floats  # a convex function of a leaf's mean, tabulated over 0 to 1, or SQUARE
    category_price: float = 0.0  # taken off a gain for each category past the first few


class Sketch(NamedTuple):
    """A binary tree over bins. A row goes from a node to `child + side[its bin]`, and children follow their parent.

    A leaf is its own child, with a side of zeros, so a walk may take more steps than it needs.
    """

    feature: Ints
    child: Ints
    side: Ints  # uint8 (nodes, BINS)
    sums: Floats  # (nodes, stats)


def first(count: int) -> Ints:
    """The positions 0, 1, 2 and so on. Kernels take them as uint32, which spares the test for a negative index."""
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


def new_sketch(room: int, width: int) -> Sketch:
    """Allocate a sketch with `room` nodes, each with `width` stats."""
    return Sketch(
        np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty((room, BINS), np.uint8), np.empty((room, width))
    )


@kernel
def _descend(sketch: Sketch, bin_of: Ints, nodes: Ints) -> None:
    """Move each row down to its leaf. A block of rows moves a level at a time, so that their loads overlap."""
    feature = sketch.feature
    child = sketch.child
    side = sketch.side
    for begin in range(0, len(bin_of), _BLOCK):
        block, block_bins = nodes[begin : begin + _BLOCK], bin_of[begin : begin + _BLOCK]
        moved = True
        while moved:
            moved = False
            for at in range(len(block)):
                node = block[at]
                block[at] = child[node] + side[node, block_bins[at, feature[node]]]
                moved |= block[at] != node


def descend(sketch: Sketch, bin_of: Ints) -> Ints:
    """Find the leaf that each binned row reaches."""
    nodes = np.zeros(len(bin_of), np.uint32)
    _descend(sketch, bin_of, nodes)
    return nodes


def worth(sketch: Sketch, curve: Floats, price: float) -> float:
    """The most that any pruning of `sketch` can fit, less `price` for each of its leaves."""
    best = (fits(sketch.sums, curve) - price).tolist()
    for node, child in reversed(list(enumerate(sketch.child.tolist()))):
        if child != node:
            best[node] = max(best[node], best[child] + best[child + 1])
    return best[0]
