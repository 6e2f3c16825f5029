"""Turning a sketch into an ordinary tree, which describes the real rows alone."""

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
from whytree.core.learn.shaping.rebuild import Split, build_tree, plainest, with_enough_rows
from whytree.core.learn.shaping.thresholds import round_thresholds
from whytree.core.models.routing import CATEGORY, THRESHOLD
from whytree.core.models.tree import Tree

_TEACHER_ROWS = 100  # in a node's value, the teachers' score counts for this many rows


def as_tree(sketch: Sketch, bins: list[Bins], features: Ints, data: TrainingData) -> tuple[Tree, list[int]]:
    """Give the sketch's splits as a tree whose figures are yet to be filled in, and each node's place in the sketch.

    The sketch's feature i is column `features[i]` of `data`.
    """

    def split_of(node: int, rows: Ints) -> tuple[Split, list[int]] | None:
        left = int(sketch.child[node])
        if left == node:
            return None
        feature = int(features[sketch.feature[node]])
        own = bins[sketch.feature[node]]
        side = sketch.side[node]
        values = data.X[rows, feature]
        split = Split(CATEGORY, feature, side[own.encode(values)].astype(np.intp))
        if own.edges is not None and len(own.edges):
            split = split._replace(kind=THRESHOLD, threshold=own.edges[min(side[1:].argmax(), len(own.edges)) - 1])
        return plainest(split, values, [left, left + 1])

    return build_tree(data, 0, split_of)


class TeacherScores(NamedTuple):
    """What the teachers predict for some rows, real or synthetic."""

    features: Ints  # the columns that they know
    sources: Ints  # (rows, features): the training row that each cell comes from
    weight: Floats
    values: Floats  # (rows, classes) or (rows, 1)


def with_figures(tree: Tree, data: TrainingData, params: Params, teacher_scores: TeacherScores | None) -> Tree:
    """Give a tree the figures of the rows, with no order kept.

    Each value is drawn toward the teachers', the more the fewer rows it has. The root keeps the base rate.
    """
    tree = restate(tree, replace(data, monotonic=None), params)
    if teacher_scores is None:
        return tree
    X = np.zeros((len(teacher_scores.weight), len(data.columns)), order="F")
    for at in np.flatnonzero(np.isin(teacher_scores.features, tree.feature)):
        X[:, teacher_scores.features[at]] = data.X[teacher_scores.sources[:, at], teacher_scores.features[at]]
    reached = tree.apply(X, threads=1)
    by_leaf = [
        np.bincount(reached, teacher_scores.weight * each, tree.n_nodes) for each in (1.0, *teacher_scores.values.T)
    ]
    total, sums = np.split(tree.sum_upward(np.column_stack(by_leaf)), [1], axis=1)
    trust = np.where(total > 0, _TEACHER_ROWS / (_TEACHER_ROWS + tree.samples[:, None]), 0.0)
    trust[0] = 0.0
    return replace(tree, value=(1 - trust) * tree.value + trust * sums / np.where(total > 0, total, 1.0))


def finish(
    tree: Tree, spread: TrainingData, data: TrainingData, params: Params, teacher_scores: TeacherScores | None = None
) -> Tree:
    """Turn a tree on `spread`, which is `spread_codes(data)`, into one on `data` that is fit to be read."""
    figures = partial(with_figures, params=params, teacher_scores=teacher_scores)
    tree = calibrated(figures(tree.on(spread.columns), spread), spread, partial(figures, data=spread))
    tree = round_thresholds(tree, spread)
    has_codes = len(spread.columns) > len(data.columns)
    if has_codes:
        tree = fold_codes(tree, spread, data, int(params.min_samples_leaf))
    if data.safeguards:  # a threshold that was rounded may have passed a typical value, or a turn
        return calibrated(figures(with_enough_rows(tree, data), data), data, partial(figures, data=data))
    return in_order(figures(tree, data), data) if has_codes else tree
