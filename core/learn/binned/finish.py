"""From a sketch to an ordinary tree, which describes the real rows alone."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from whytree.core.kit.arrays import Bools, Ints
from whytree.core.learn.binned.bins import Bins
from whytree.core.learn.binned.sketch import MISSING_BIN, Sketch
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.branches import Branches
from whytree.core.models.regions import Interval, Region
from whytree.core.models.routing import CATEGORY, LEAF, PRESENCE, THRESHOLD, UNSEEN_BRANCH
from whytree.core.models.tree import Tree

_SAME_VALUE = 0.01  # in standard deviations of the target


def as_tree(sketch: Sketch, bins: list[Bins], features: Ints, data: TrainingData) -> tuple[Tree, Ints]:
    """The sketch's splits as a tree whose figures are yet to be filled in, and each node's place in the sketch.

    The sketch's feature i is column `features[i]` of `data`. Like a grown split, each of these lists only the
    categories, and routes missing values only if, real rows brought them there.
    """
    splits, codes, branches = [], [], []
    queue = [(0, np.arange(data.n_rows))]
    for node, rows in queue:  # the queue grows as it is read
        left = int(sketch.child[node])
        seen = branch = np.empty(0, np.int32)
        if left == node:
            splits.append((LEAF, -1, np.nan, UNSEEN_BRANCH))
        else:
            feature, own, side = features[sketch.feature[node]], bins[sketch.feature[node]], sketch.side[node]
            values = data.X[rows, feature]
            missing, right = np.isnan(values), side[own.encode(values)].astype(np.bool_)
            missing_branch = int(side[MISSING_BIN]) if missing.any() else UNSEEN_BRANCH
            children = [(left, rows[~right]), (left + 1, rows[right])]
            if (right == missing).all() or (right != missing).all():
                splits.append((PRESENCE, feature, np.nan, 1))
                children = children if missing_branch == 1 else children[::-1]
            elif own.edges is not None:
                splits.append((THRESHOLD, feature, own.edges[side[1:].argmax() - 1], missing_branch))
            else:
                splits.append((CATEGORY, feature, np.nan, missing_branch))
                seen = np.flatnonzero(np.bincount(values[~missing].astype(np.intp))).astype(np.int32)
                branch = side[own.encode(seen.astype(np.float64))]
            queue += children
        codes.append(seen)
        branches.append(branch)
    kind, features, threshold, missing_branches = map(np.array, zip(*splits, strict=True))
    samples = np.array([len(rows) for _, rows in queue])
    return Tree(
        kind=kind.astype(np.int32),
        feature=features.astype(np.int32),
        threshold=threshold,
        n_children=np.where(kind == LEAF, 0, 2).astype(np.int32),
        missing_branch=missing_branches.astype(np.int32),
        category_start=np.cumsum([0, *map(len, codes)]).astype(np.int32),
        category_code=np.concatenate(codes).astype(np.int32),
        category_branch=np.concatenate(branches).astype(np.int32),
        samples=samples,
        weight=samples.astype(np.float64),
        impurity=np.zeros(len(kind)),
        value=np.zeros((len(kind), max(len(data.classes), 1))),
        counts=np.zeros((len(kind), len(data.classes)), np.int64),
    ), np.array([node for node, _ in queue])


def tidy(tree: Tree, data: TrainingData, spread: float) -> Tree:
    """`tree` in monotonic order, and without splits whose leaves say the same. `spread` is the target's."""
    while True:
        ordered = in_order(tree, data) if any(data.monotonic or ()) else tree
        idle = _idle_splits(ordered, _SAME_VALUE * spread)
        if not idle.any():
            return ordered
        tree = tree.collapse(idle)


def _idle_splits(tree: Tree, tolerance: float) -> Bools:
    """The splits under which every leaf has about the same value."""
    low = np.where(tree.is_leaf[:, None], tree.value, np.inf)
    high = np.where(tree.is_leaf[:, None], tree.value, -np.inf)
    for level in reversed(tree.levels[1:]):
        np.minimum.at(low, tree.parent[level], low[level].copy())
        np.maximum.at(high, tree.parent[level], high[level].copy())
    return ~tree.is_leaf & (high - low <= tolerance).all(axis=1)


def in_order(tree: Tree, data: TrainingData) -> Tree:
    """The nearest leaf values, by weighted least squares, that keep `data.monotonic` for every input."""
    from scipy.optimize import nnls  # slow to import, and wanted only here

    output = 0 if not data.classes else 1 if data.favorable is None else data.favorable
    lower, higher = ordered_pairs(tree, data)
    value = tree.value[:, output].copy()
    if (value[lower] > value[higher]).any():
        root, scale = np.sqrt(tree.weight / tree.weight[0]), np.ptp(value)
        rises = np.zeros((tree.n_nodes, len(lower)))
        rises[higher, np.arange(len(lower))], rises[lower, np.arange(len(lower))] = 1 / root[higher], -1 / root[lower]
        pushes, _ = nnls(rises, -root * (value - value[0]) / scale, maxiter=100 * len(lower))  # the dual problem
        value = np.clip(value + rises @ pushes / root * scale, value.min(), value.max())
    while (value[lower] > value[higher]).any():  # the solver's rounding must not break the promise
        np.maximum.at(value, higher, value[lower])
    columns = [value] if not data.classes else [value, 1 - value] if output == 0 else [1 - value, value]
    return replace(tree, value=np.column_stack(columns))


def ordered_pairs(tree: Tree, data: TrainingData) -> tuple[Ints, Ints]:
    """Pairs of leaves that a row can move between by one constrained feature: the first may not exceed the second."""
    signs = data.monotonic or ()
    regions = Branches(tree, data.columns).leaf_regions()
    pairs = []
    for (left, one), (right, other) in combinations(regions, 2):  # leaves come from left to right
        apart = [feature for feature in one.keys() & other.keys() if not _overlap(one, other, feature)]
        if len(apart) == 1 and signs[apart[0]] and one[apart[0]].has_values and other[apart[0]].has_values:
            low, high = one[apart[0]], other[apart[0]]
            assert isinstance(low, Interval) and isinstance(high, Interval)
            pairs.append((left, right) if (low.low < high.low) == (signs[apart[0]] > 0) else (right, left))
    lower, higher = np.array(pairs, np.intp).reshape(-1, 2).T
    return lower, higher


def _overlap(one: Region, other: Region, feature: int) -> bool:
    both = one[feature] & other[feature]
    return both.has_values or both.missing
