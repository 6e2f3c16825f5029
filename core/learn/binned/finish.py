"""From a sketch to an ordinary tree, which describes the real rows alone."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.binned.bins import Bins
from whytree.core.learn.binned.sketch import Sketch
from whytree.core.learn.exact import restate
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.shaping.codes import fold_codes
from whytree.core.learn.shaping.order import calibrated, in_order
from whytree.core.learn.shaping.rebuild import Split, build_tree, plainest
from whytree.core.learn.shaping.thresholds import round_thresholds
from whytree.core.models.routing import CATEGORY, THRESHOLD
from whytree.core.models.tree import Tree

_TEACHER_ROWS = 100  # in a node's value, the teacher's opinion counts for this many rows


def as_tree(sketch: Sketch, bins: list[Bins], features: Ints, data: TrainingData) -> tuple[Tree, list[int]]:
    """The sketch's splits as a tree whose figures are yet to be filled in, and each node's place in the sketch.

    The sketch's feature i is column `features[i]` of `data`.
    """

    def split_of(node: int, rows: Ints) -> tuple[Split, list[int]] | None:
        left = int(sketch.child[node])
        if left == node:
            return None
        feature, own, side = int(features[sketch.feature[node]]), bins[sketch.feature[node]], sketch.side[node]
        values = data.X[rows, feature]
        split = Split(CATEGORY, feature, side[own.encode(values)].astype(np.intp))
        if own.edges is not None and len(own.edges):
            split = split._replace(kind=THRESHOLD, threshold=own.edges[min(side[1:].argmax(), len(own.edges)) - 1])
        return plainest(split, values, [left, left + 1])

    return build_tree(data, 0, split_of)


class Opinions(NamedTuple):
    """What the teachers predict for some rows, real or synthetic."""

    features: Ints  # the columns that they know
    sources: Ints  # (rows, features): the training row that each cell comes from
    weight: Floats
    values: Floats  # (rows, classes) or (rows, 1)


def with_figures(tree: Tree, data: TrainingData, params: Params, opinions: Opinions | None) -> Tree:
    """`tree` with the figures of the rows, and no order kept.

    Each value is drawn toward the teachers', the more the fewer rows it has. The root keeps the base rate.
    """
    tree = restate(tree, replace(data, monotonic=None), params)
    if opinions is None:
        return tree
    X = np.zeros((len(opinions.weight), len(data.columns)), order="F")
    for at in np.flatnonzero(np.isin(opinions.features, tree.feature)):
        X[:, opinions.features[at]] = data.X[opinions.sources[:, at], opinions.features[at]]
    reached = tree.apply(X, threads=1)
    by_leaf = [np.bincount(reached, opinions.weight * each, tree.n_nodes) for each in (1.0, *opinions.values.T)]
    total, sums = np.split(tree.sum_upward(np.column_stack(by_leaf)), [1], axis=1)
    trust = np.where(total > 0, _TEACHER_ROWS / (_TEACHER_ROWS + tree.samples[:, None]), 0.0)
    trust[0] = 0.0
    return replace(tree, value=(1 - trust) * tree.value + trust * sums / np.where(total > 0, total, 1.0))


def finish(
    tree: Tree, spread: TrainingData, data: TrainingData, params: Params, opinions: Opinions | None = None
) -> Tree:
    """A tree on `spread`, which is `spread_codes(data)`, as one on `data` that is fit to be read."""
    figures = partial(with_figures, params=params, opinions=opinions)
    tree = calibrated(figures(tree, spread), spread, partial(figures, data=spread))
    tree = round_thresholds(tree, spread)
    if len(spread.columns) == len(data.columns):
        return tree
    return in_order(figures(fold_codes(tree, spread, data, int(params.min_samples_leaf)), data), data)
