"""An unfolded tree as arrays, with such figures as the file gives."""

from dataclasses import replace

import numpy as np

from whytree.core.imports.figures import gini, variances, with_weighted_splits
from whytree.core.imports.pmml.elements import PmmlError
from whytree.core.imports.pmml.unfolding import UnfoldedNode
from whytree.core.kit.arrays import Floats
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import Label


def breadth_first(root: UnfoldedNode) -> list[UnfoldedNode]:
    """List the nodes of a tree level by level, which is how `Tree` numbers them."""
    nodes = [root]
    for node in nodes:  # the list grows as it is read
        nodes += node.children
    return nodes


def assemble(nodes: list[UnfoldedNode], classes: tuple[Label, ...], *, has_rows: bool) -> Tree:
    """Make the `Tree` of `nodes`. Without `has_rows`, its splits' values only hold a place, and are never shown."""
    listed = np.array([entry for node in nodes for entry in node.categories], np.int32).reshape(-1, 2)
    rows = np.zeros((len(nodes), 1 + len(classes)))
    value = np.full((len(nodes), len(classes) or 1), np.nan)
    for at, node in enumerate(nodes):
        if node.rows_of and has_rows:
            rows[at] = node.rows_of.rows, *(node.rows_of.counts.get(label, 0.0) for label in classes)
        if node.prediction_of and node.prediction_of.score is not None:
            value[at] = [
                node.prediction_of.probabilities.get(label, 0.0) for label in classes
            ] or node.prediction_of.score
    tree = Tree(
        kind=np.array([node.kind for node in nodes], np.int32),
        feature=np.array([node.feature for node in nodes], np.int32),
        threshold=np.array([node.threshold for node in nodes]),
        n_children=np.array([len(node.children) for node in nodes], np.int32),
        missing_branch=np.array([node.missing_branch for node in nodes], np.int32),
        category_start=np.cumsum([0, *(len(node.categories) for node in nodes)]).astype(np.int32),
        category_code=listed[:, 0].copy(),
        category_branch=listed[:, 1].copy(),
        samples=np.zeros(len(nodes), np.int64),
        weight=rows[:, 0],
        impurity=np.zeros(len(nodes)),
        value=value,
        counts=np.zeros((len(nodes), len(classes)), np.int64),
    )
    _fill_in(tree, rows, value)
    leaf_rows = tree.sum_upward(np.where(tree.is_leaf, tree.weight, 0.0))
    if leaf_rows[0]:
        stated = [
            _states_its_value(node, bool(classes), bool(under)) for node, under in zip(nodes, leaf_rows, strict=True)
        ]
        tree = with_weighted_splits(tree, keep=np.array(stated))
        value = tree.value
    whole = np.rint(rows).astype(np.int64)  # some tools share a row with a missing value between branches
    spread = gini(value) if classes else variances(tree, tree.leaves, value[tree.leaves, 0], rows[tree.leaves, 0])
    return replace(
        tree, samples=whole[:, 0].copy(), weight=rows[:, 0].copy(), counts=whole[:, 1:].copy(), impurity=spread
    )


def _states_its_value(node: UnfoldedNode, classifies: bool, has_rows: bool) -> bool:
    """Whether the file gives the figure of a split's own rows.

    A bare class would claim certainty. A split that was added within one of the file's has only some of its rows.
    """
    stated = node.prediction_of
    if stated is None or stated.score is None or not (stated.counts if classifies else stated.rows):
        return False
    return node.rows_of is stated or not has_rows


def _fill_in(tree: Tree, rows: Floats, value: Floats) -> None:
    """Give a split that states no rows its children's, and a node with no prediction its neighbours'.

    A split takes the mean of its children by their rows, or with no rows the first. A leaf takes its parent's.
    """
    unstated = (rows[:, 0] == 0) | np.isnan(value[:, 0])
    for node in np.flatnonzero(unstated & ~tree.is_leaf)[::-1].tolist():
        children = slice(tree.children(node).start, tree.children(node).stop)
        if rows[node, 0] == 0:
            rows[node] = rows[children].sum(axis=0)
        if np.isnan(value[node, 0]) and (stated := ~np.isnan(value[children, 0])).any():
            weights = rows[children, 0][stated]
            values = value[children][stated]
            value[node] = (weights / weights.sum()) @ values if weights.any() else values[0]
    if np.isnan(value[0, 0]):
        raise PmmlError("No <Node> that a row can reach has a score.")
    for node in np.flatnonzero(np.isnan(value[:, 0])).tolist():
        value[node] = value[tree.parent[node]]
