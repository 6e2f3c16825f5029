"""A fitted scikit-learn tree as one of whytree's. It is read by its attributes, so scikit-learn stays optional."""

from typing import Any

import numpy as np

from whytree.core.imports.imported import at_most_in_single
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.models.routing import LEAF, PRESENCE, THRESHOLD, UNSEEN_BRANCH
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.schema.columns import Column

_INNER_TREES = {"best_estimator_": "Pass its best_estimator_.", "steps": "Its transformations would be lost."}


def read_sklearn(fitted: Any, *, classifies: bool) -> TreeModel:
    """Copy a fitted scikit-learn tree, as a model that sends every row the same way."""
    _check(fitted, classifies)
    source = fitted.tree_
    left = source.children_left
    right = source.children_right
    order = [0]
    for node in order:  # the list grows as it is read
        if left[node] >= 0:
            order += [int(left[node]), int(right[node])]
    is_leaf = left[order] < 0
    threshold = source.threshold[order]
    kind = np.select([is_leaf, np.isinf(threshold)], [LEAF, PRESENCE], THRESHOLD)
    samples = source.n_node_samples[order].astype(np.int64)
    weight = source.weighted_n_node_samples[order]
    value = np.array(source.value[order, 0, :], np.float64)
    if classifies and not np.allclose(value.sum(axis=1), 1):  # before 1.4, it held weights and not shares
        value /= value.sum(axis=1, keepdims=True)
    missing_left = getattr(source, "missing_go_to_left", None)
    missing = UNSEEN_BRANCH if missing_left is None else missing_left[order] == 0
    tree = Tree(
        kind=kind.astype(np.int32),
        feature=np.where(is_leaf, -1, source.feature[order]).astype(np.int32),
        threshold=np.where(kind == THRESHOLD, list(map(at_most_in_single, threshold.tolist())), np.nan),
        n_children=np.where(is_leaf, 0, 2).astype(np.int32),
        missing_branch=np.where(is_leaf, UNSEEN_BRANCH, missing).astype(np.int32),
        category_start=np.zeros(len(order) + 1, np.int32),
        category_code=np.zeros(0, np.int32),
        category_branch=np.zeros(0, np.int32),
        samples=samples,
        weight=weight,
        impurity=source.impurity[order],
        value=value,
        counts=_counts(value, samples, weight) if classifies else np.zeros((len(order), 0), np.int64),
    )
    names = getattr(fitted, "feature_names_in_", [f"x{position}" for position in range(fitted.n_features_in_)])
    classes = tuple(fitted.classes_.tolist()) if classifies else ()
    return TreeModel(tuple(Column(str(name), single=True) for name in names), classes, tree)


def _check(fitted: Any, classifies: bool) -> None:
    name = type(fitted).__name__
    if not hasattr(getattr(fitted, "tree_", None), "children_left"):
        why = next((f" {why}" for mark, why in _INNER_TREES.items() if hasattr(fitted, mark)), "")
        raise InputError(f"from_sklearn takes one fitted decision tree, and this {name} is not one.{why}", "tree")
    if fitted.n_outputs_ != 1:
        raise InputError(f"This {name} has {fitted.n_outputs_} targets, and a model has one.", "tree")
    if hasattr(fitted, "classes_") != classifies:
        raise InputError(
            f"For a {name}, use {'TreeRegressor' if classifies else 'TreeClassifier'}.from_sklearn.", "tree"
        )


def _counts(shares: Floats, samples: Ints, weight: Floats) -> Ints:
    """Each node's rows of each class.

    All are 0 if rows were weighted or a trend was kept, since the shares are then not of rows.
    """
    counts = shares * samples[:, None]
    are_rows = np.allclose(weight, samples) and np.allclose(counts, np.rint(counts), atol=1e-6, rtol=0)
    return np.rint(counts).astype(np.int64) if are_rows else np.zeros(counts.shape, np.int64)
