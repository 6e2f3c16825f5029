"""What an imported model takes from rows. None of it changes a prediction that its own file gives."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from whytree.core.imports.imported import Imported
from whytree.core.kit.arrays import Bools, Floats
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import Direction, directions_by_name
from whytree.core.learn.shaping.order import ordered_pairs
from whytree.core.models.scorecard import Scorecard
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.policy.policy import Decider

_MOST_LEAVES_COMPARED = 256  # a direction is checked on every pair of leaves


def with_figures(imported: Imported, data: TrainingData) -> Decider:
    """Give an imported model the columns of `data`, which has their ranges, and count each node's rows anew.

    An estimator keeps its own counts, since they are of its training rows and steer the values that it never saw.
    A file that counts no rows says nothing of its splits' values, so these rows settle those too.
    """
    model = imported.decider.model
    assert isinstance(model, TreeModel | Scorecard)
    if isinstance(model, TreeModel) and imported.origin != "estimator":
        tree = _recounted(model.tree, data)
        if not model.samples.any():
            tree = with_weighted_splits(tree, keep=np.zeros(tree.n_nodes, np.bool_))
        model = replace(model, tree=tree)
    return replace(imported.decider, model=replace(model, columns=data.columns))


def _recounted(tree: Tree, data: TrainingData) -> Tree:
    leaves = tree.apply(data.X)
    n_classes = len(data.classes)
    samples = tree.sum_upward(np.bincount(leaves, minlength=tree.n_nodes))
    tree = replace(tree, samples=samples, weight=samples.astype(np.float64))
    if not n_classes:
        return replace(tree, impurity=variances(tree, leaves, data.y, np.ones(len(leaves))))
    cells = np.bincount(leaves.astype(np.int64) * n_classes + data.y, minlength=tree.n_nodes * n_classes)
    counts = tree.sum_upward(cells.reshape(tree.n_nodes, n_classes))
    return replace(tree, counts=counts, impurity=gini(counts / np.maximum(samples, 1)[:, None]) * (samples > 0))


def with_weighted_splits(tree: Tree, keep: Bools) -> Tree:
    """Give each split the mean of its leaves' values, by their rows, unless it is marked in `keep`.

    A split that no row reached takes its parent's value, so that the step to it is given no effect.
    """
    leaf_rows = np.where(tree.is_leaf, tree.weight, 0.0)
    shares = leaf_rows / leaf_rows.sum()  # sums of large values would overflow
    share_under = tree.sum_upward(shares)
    sum_under = tree.sum_upward(shares[:, None] * tree.value)
    value = tree.value.copy()
    for node in np.flatnonzero(~tree.is_leaf & ~keep).tolist():
        value[node] = sum_under[node] / share_under[node] if share_under[node] else value[tree.parent[node]]
    return replace(tree, value=value)


def kept_directions(decider: Decider, data: TrainingData, signs: Mapping[str, int]) -> dict[str, Direction]:
    """Find which of `signs` a tree of two classes keeps for every input. Nothing made it keep any."""
    model = decider.model
    kept = []
    if not isinstance(model, TreeModel) or len(model.classes) != 2 or model.n_leaves > _MOST_LEAVES_COMPARED:
        return {}
    probability = model.values[:, decider.favorable or 0]
    for at, column in enumerate(model.columns):
        sign = signs.get(column.name, 0)
        if sign and at in model.tree_of:
            only = tuple(sign if other == at else 0 for other in range(len(model.columns)))
            lower, higher = ordered_pairs(model.tree, replace(data, monotonic=only))
            if not (probability[lower] <= probability[higher]).all():
                sign = 0
        kept.append(sign)
    return directions_by_name(model.columns, kept)


def gini(shares: Floats) -> Floats:
    """The Gini impurity of each row of class shares."""
    return np.maximum(1 - (shares**2).sum(axis=1), 0.0)


def variances(tree: Tree, leaves: np.ndarray, y: Floats, weight: Floats) -> Floats:
    """The variance of `y` at each node, where entry i of `y` is in `leaves[i]`."""
    scale = float(np.abs(y).max()) or 1.0  # squares of large values would overflow
    centered = y / scale - np.mean(y / scale)
    total, first, second = (
        tree.sum_upward(np.bincount(leaves, weight * centered**power, tree.n_nodes)) for power in range(3)
    )
    total = np.where(total > 0, total, 1.0)
    with np.errstate(over="ignore"):
        return np.maximum(second / total - (first / total) ** 2, 0.0) * scale * scale
