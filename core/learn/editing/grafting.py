"""Putting trees together, and taking unused columns out of a model."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from whytree.core.models.model import Model
from whytree.core.models.scorecard import Scorecard
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel

_BY_NODE = ("kind", "feature", "threshold", "n_children", "missing_branch")
_FIGURES = ("samples", "weight", "impurity", "value", "counts")


def grafted(tree: Tree, branches: Mapping[int, Tree | None]) -> Tree:
    """The tree with each of some nodes replaced by another tree, or by a leaf. Linear leaves lose their slopes."""
    pruned = tree.under(np.isin(np.arange(tree.n_nodes), list(branches)))
    sources: list[tuple[Tree, int]] = []

    def add(source: Tree, node: int) -> None:
        if source is tree and pruned[node]:
            source, node = branches[node] or _as_leaf(tree, node), 0
        sources.append((source, node))

    add(tree, 0)
    for source, node in sources:  # the list grows as it is read
        for child in source.children(node):
            add(source, child)
    arrays = {
        name: np.array([getattr(source, name)[node] for source, node in sources]) for name in (*_BY_NODE, *_FIGURES)
    }
    entries = [(source, slice(*source.category_start[node : node + 2])) for source, node in sources]
    return replace(
        tree,
        **arrays,  # type: ignore[arg-type]
        category_start=np.cumsum([0, *(own.stop - own.start for _, own in entries)]).astype(np.int32),
        category_code=np.concatenate([source.category_code[own] for source, own in entries]),
        category_branch=np.concatenate([source.category_branch[own] for source, own in entries]),
        slope=None,
        center=None,
    )


def _as_leaf(tree: Tree, node: int) -> Tree:
    """A tree of one leaf, with the figures of a node."""
    leaf = tree.collapse(np.ones(tree.n_nodes, np.bool_))
    return replace(leaf, **{name: getattr(tree, name)[node : node + 1] for name in _FIGURES})


def without_columns(model: Model, names: Collection[str]) -> Model:
    """The same model without some columns, none of which it uses."""
    kept = [at for at, column in enumerate(model.columns) if column.name not in names]
    columns = tuple(model.columns[at] for at in kept)

    def renumbered(tree: Tree) -> Tree:
        features = np.where(tree.is_leaf, -1, np.searchsorted(kept, tree.feature)).astype(np.int32)
        lines = {name: array[:, kept] for name in ("slope", "center") if (array := getattr(tree, name)) is not None}
        return replace(tree, feature=features, **lines).on(columns)

    if isinstance(model, Scorecard):
        return replace(model, columns=columns, arrays=tuple(map(renumbered, model.arrays)))
    assert isinstance(model, TreeModel)
    return replace(model, columns=columns, tree=renumbered(model.tree))
