"""An unfolded tree as arrays, with such figures as the file gives."""

from dataclasses import replace

import numpy as np

from whytree.core.imports.figures import gini, variances
from whytree.core.imports.pmml.elements import PmmlError
from whytree.core.imports.pmml.unfolding import Plain
from whytree.core.kit.arrays import Floats
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import Label


def breadth_first(root: Plain) -> list[Plain]:
    nodes = [root]
    for node in nodes:  # the list grows as it is read
        nodes += node.children
    return nodes


def assemble(nodes: list[Plain], classes: tuple[Label, ...]) -> Tree:
    listed = np.array([entry for node in nodes for entry in node.categories], np.int32).reshape(-1, 2)
    rows = np.zeros((len(nodes), 1 + len(classes)))
    value = np.full((len(nodes), len(classes) or 1), np.nan)
    for at, node in enumerate(nodes):
        if node.counted:
            rows[at] = node.counted.rows, *(node.counted.counts.get(label, 0.0) for label in classes)
        if node.says and node.says.score is not None:
            value[at] = [node.says.probabilities.get(label, 0.0) for label in classes] or node.says.score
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
    if classes:  # a split's bare score would claim certainty, and so hide what its branches change
        value[[at for at, node in enumerate(nodes) if node.children and node.says and not node.says.counts]] = np.nan
        _fill_in(tree, rows, value)
    whole = np.rint(rows).astype(np.int64)  # some tools share a row with a missing value between branches
    spread = gini(value) if classes else variances(tree, tree.leaves, value[tree.leaves, 0], rows[tree.leaves, 0])
    return replace(
        tree, samples=whole[:, 0].copy(), weight=rows[:, 0].copy(), counts=whole[:, 1:].copy(), impurity=spread
    )


def _fill_in(tree: Tree, rows: Floats, value: Floats) -> None:
    """A split that states no rows or prediction takes its children's. A leaf with no prediction takes its parent's."""
    unstated = (rows[:, 0] == 0) | np.isnan(value[:, 0])
    for node in np.flatnonzero(unstated & ~tree.is_leaf)[::-1].tolist():
        children = slice(tree.children(node).start, tree.children(node).stop)
        if rows[node, 0] == 0:
            rows[node] = rows[children].sum(axis=0)
        if np.isnan(value[node, 0]) and (stated := ~np.isnan(value[children, 0])).any():
            weights = rows[children, 0][stated] if rows[children, 0][stated].any() else np.ones(stated.sum())
            value[node] = (weights / weights.sum()) @ value[children][stated]
    if np.isnan(value[0, 0]):
        raise PmmlError("No <Node> that a row can reach has a score.")
    for node in np.flatnonzero(np.isnan(value[:, 0])).tolist():
        value[node] = value[tree.parent[node]]
