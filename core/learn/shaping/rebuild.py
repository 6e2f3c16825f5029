"""Building a tree from the root down, by sending the training rows through splits that are chosen elsewhere."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.routing import CATEGORY, CODE, LEAF, PRESENCE, THRESHOLD, UNSEEN_BRANCH
from whytree.core.models.tree import Tree

Source = TypeVar("Source")  # whatever the caller makes a node from, such as a node of another tree


class Split(NamedTuple):
    """A test, with the branch that it gives each of a node's rows."""

    kind: int
    feature: int
    branches: Ints
    threshold: float = np.nan


def build_tree(
    data: TrainingData, root: Source, split_of: Callable[[Source, Ints], tuple[Split, list[Source]] | None]
) -> tuple[Tree, list[Source]]:
    """Build a tree whose figures are yet to be filled in, and give the source of each node too.

    `split_of` takes a node's source and rows, and gives its split and its children's sources, or None for a leaf. Like
    a grown split, each of these lists only the categories, and routes missing values only if, rows brought them there.
    """
    described = []
    listed = []
    queue = [(root, np.arange(data.n_rows))]
    for source, rows in queue:  # the queue grows as it is read
        found = split_of(source, rows)
        if found is None:
            described.append((LEAF, -1, np.nan, 0, UNSEEN_BRANCH))
            listed.append(np.empty((0, 2)))
            continue
        split, children = found
        values = data.X[rows, split.feature]
        missing = np.isnan(values)
        missing_branch = split.branches[missing.argmax()] if missing.any() else UNSEEN_BRANCH
        described.append((split.kind, split.feature, split.threshold, len(children), missing_branch))
        listed.append(_listed(split, values, data.columns[split.feature].codes))
        queue += [(child, rows[split.branches == branch]) for branch, child in enumerate(children)]
    kind, feature, threshold, n_children, missing_branches = map(np.array, zip(*described, strict=True))
    samples = np.array([len(rows) for _, rows in queue])
    entries = np.concatenate(listed).astype(np.int32)
    tree = Tree(
        kind=kind.astype(np.int32),
        feature=feature.astype(np.int32),
        threshold=threshold,
        n_children=n_children.astype(np.int32),
        missing_branch=missing_branches.astype(np.int32),
        category_start=np.cumsum([0, *map(len, listed)]).astype(np.int32),
        category_code=entries[:, 0].copy(),
        category_branch=entries[:, 1].copy(),
        samples=samples,
        weight=samples.astype(np.float64),
        impurity=np.zeros(len(kind)),
        value=np.zeros((len(kind), max(len(data.classes), 1))),
        counts=np.zeros((len(kind), len(data.classes)), np.int64),
    )
    return tree.on(data.columns), [source for source, _ in queue]


def _listed(split: Split, values: Floats, codes: tuple[float, ...]) -> np.ndarray:
    """The positions of the categories or special codes that a split lists, each with its branch, as (entries, 2)."""
    if split.kind == CODE:
        return np.array([(codes.index(code), 1) for code in np.unique(values[split.branches == 1]).tolist()])
    if split.kind != CATEGORY:
        return np.empty((0, 2))
    present = ~np.isnan(values)
    branch_of = np.full(int(values[present].max()) + 1, -1)
    branch_of[values[present].astype(np.intp)] = split.branches[present]
    return np.column_stack([np.flatnonzero(branch_of >= 0), branch_of[branch_of >= 0]])


def plainest(split: Split, values: Floats, children: list[Source]) -> tuple[Split, list[Source]]:
    """Simplify a split: drop the branches that no row takes, and make it a test for missing values if it is one."""
    taken = np.bincount(split.branches, minlength=len(children)) > 0
    children = [child for child, is_taken in zip(children, taken, strict=True) if is_taken]
    branches = (np.cumsum(taken) - 1)[split.branches]
    missing = np.isnan(values)
    if len(children) == 2 and ((branches == missing).all() or (branches != missing).all()):
        in_order = children if (branches == missing).all() else children[::-1]
        return Split(PRESENCE, split.feature, missing.astype(np.intp)), in_order
    return split._replace(branches=branches), children


def branches_at(tree: Tree, node: int, values: Floats) -> Ints:
    """The branch that a node gives each value of its feature."""
    branches = np.zeros(len(values), np.intp)
    present = ~np.isnan(values)
    if tree.kind[node] == THRESHOLD:
        branches[values > tree.threshold[node]] = 1
    elif tree.kind[node] == CODE:
        branches[np.isin(values, tree.codes_at(node))] = 1
    elif tree.kind[node] == CATEGORY:
        entries = slice(*tree.category_start[node : node + 2])
        at = np.searchsorted(tree.category_code[entries], values[present]).clip(max=entries.stop - entries.start - 1)
        known = tree.category_code[entries][at] == values[present]
        branches[present] = np.where(known, tree.category_branch[entries][at], UNSEEN_BRANCH)
    branches[~present] = tree.missing_branch[node]
    return np.where(branches == UNSEEN_BRANCH, tree.fallback_branch[node], branches)


def follow(tree: Tree, node: int, data: TrainingData, rows: Ints) -> tuple[int, tuple[Split, list[int]] | None]:
    """Find the first node from `node` down that divides `rows`, with its split, or else the leaf that they reach."""
    while not tree.is_leaf[node]:
        feature = int(tree.feature[node])
        values = data.X[rows, feature]
        split = Split(int(tree.kind[node]), feature, branches_at(tree, node, values), float(tree.threshold[node]))
        split, children = plainest(split, values, list(tree.children(node)))
        if len(children) > 1:
            return node, (split, children)
        node = children[0]
    return node, None


def without_leaf(tree: Tree, leaf: int, data: TrainingData) -> Tree:
    """Rebuild a tree so that the rows of `leaf` go the way of its largest sibling.

    Its figures are yet to be filled in.
    """
    parent = int(tree.parent[leaf])
    sibling = max((child for child in tree.children(parent) if child != leaf), key=lambda child: tree.samples[child])

    def split_of(node: int, rows: Ints) -> tuple[Split, list[int]] | None:
        node, found = follow(tree, node, data, rows)
        return follow(tree, sibling, data, rows)[1] if node == parent else found

    return build_tree(data, 0, split_of)[0]


def with_enough_rows(tree: Tree, data: TrainingData) -> Tree:
    """Take out the leaves that have fewer rows than the safeguards allow. The tree's figures are yet to be filled in.

    Learners make no such leaf, but setting special codes apart can. Those few codes then meet the amounts' thresholds.
    """
    while data.safeguards and tree.n_nodes > 1:
        smallest = int(tree.leaves[tree.samples[tree.leaves].argmin()])
        if tree.samples[smallest] >= data.safeguards.least_rows:
            break
        tree = without_leaf(tree, smallest, data)
    return tree
