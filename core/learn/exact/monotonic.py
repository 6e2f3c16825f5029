"""Monotonic constraints on a finished tree.

At a threshold on a constrained feature, everything under one child is held at or below the middle of the two
children's values, and everything under the other at or above it. So the constraint holds for every input.
"""

from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.routing import THRESHOLD
from whytree.core.models.tree import Tree


def signs_of(data: TrainingData) -> Ints:
    """Each column's monotonic constraint, on the predicted number or on the second class's probability."""
    signs = np.array(data.monotonic or [0] * len(data.columns), np.int8)
    signs[[column.type == "categorical" for column in data.columns]] = 0  # an order is kept only as ranks
    return -signs if len(data.classes) == 2 and data.favorable == 0 else signs


def bounded_values(tree: Tree, signs: Ints) -> tuple[Floats, Floats, Floats]:
    """Each node's last value, moved into order, and the floor and ceiling of all under it."""
    value = tree.value[:, -1].copy()
    floor = np.full(tree.n_nodes, -np.inf)
    ceiling = np.full(tree.n_nodes, np.inf)
    sign = np.where(tree.kind == THRESHOLD, signs[tree.feature], 0)
    for above, level in zip(tree.levels, tree.levels[1:], strict=False):
        floor[level] = floor[tree.parent[level]]
        ceiling[level] = ceiling[tree.parent[level]]
        value[level] = value[level].clip(floor[level], ceiling[level])
        splits = above.start + np.flatnonzero(sign[above])
        lower = tree.first_child[splits] + (sign[splits] < 0)
        upper = tree.first_child[splits] + (sign[splits] > 0)
        crossed = value[lower] > value[upper]
        value[lower[crossed]] = value[upper[crossed]] = value[splits[crossed]]
        ceiling[lower] = floor[upper] = (value[lower] / 2 + value[upper] / 2).clip(value[lower], value[upper])
    return value, floor, ceiling


def keep_monotonic(tree: Tree, data: TrainingData) -> Tree:
    """Move a tree's values as far as `data.monotonic` needs. Children out of order take their parent's."""
    if not any(data.monotonic or ()):
        return tree
    last = bounded_values(tree, signs_of(data))[0]
    # The first of two probabilities is derived from the second, so that it is exactly in order too.
    return replace(tree, value=np.column_stack([1 - last, last] if tree.value.shape[1] == 2 else [last]))
